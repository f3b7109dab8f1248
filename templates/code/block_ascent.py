MOST_GROUPS = 200


def leap(update: function, point: array, once: array, twice: array, unit: array):
    """Sweeps converge slowly, so their path is extrapolated (Varadhan and Roland's SQUAREM), if that gains."""
    move = once - point
    bend = twice - once - move
    last: int = size(point) - 1
    weight = (positions(size(point)) < last) / unit
    reach = sqrt(sum_of((move * weight) ** 2) / sum_of((bend * weight) ** 2))
    for shortening in range(4):
        if 1 < reach < inf:
            landed = attempted(update, point + 2 * reach * move + reach**2 * bend)
            if not is_missing(landed) and landed[last] >= twice[last] - 1e-11 * abs(twice[last]):
                return landed
        reach = reach / 4
    return twice


def settled(update: function, start: array, tolerance):
    """`update` gives each level of unknowns its best values in turn, and after them the objective."""
    point = update(start)
    unknowns = positions(size(point) - 1)
    least = 1e-3 * abs(point - start) + 1e-300
    for count in range(100):
        once = update(point)
        twice = update(once)
        unit = abs(twice) + least
        if max_of((abs(twice - once) / unit)[unknowns]) <= tolerance:
            return twice
        point = leap(update, point, once, twice, unit)
    raise ValueError("the search failed: the unknowns did not settle, so the objective may have no maximum")


def block_ascent(update: function, start: function, codes: array, count: int):
    """From the pooled estimates, and from those of the smallest groups, since a tight group has a peak of its own."""
    found = settled(update, start(positions(size(codes))), 1e-12)
    last: int = size(found) - 1
    groups = members(codes, count)
    smallest = ranked(tally(codes, count))
    rivals = matrix_of_zeros(0, size(found))
    for k in range(min(count, MOST_GROUPS)):
        rival = attempted(lambda own: update(start(own)), member(groups, smallest[k]))
        if not is_missing(rival):
            rivals = above(rivals, rival)
    highest = ranked(-flat(take_columns(rivals, last)))
    for k in range(min(rows(rivals), 8)):
        rival = settled(update, flat(take_rows(rivals, highest[k])), 1e-4)
        if rival[last] > found[last] + 1e-9 + 1e-11 * abs(found[last]):
            found = settled(update, rival, 1e-12)
    # Started a little way off, the sweeps come back, unless the maximum is a ridge.
    nudge = 0.01 * pick(abs(found) < 1e-9, -1, found)
    other = attempted(lambda point: settled(update, point, 1e-12), found - nudge)
    if not is_missing(other) and abs(other[last] - found[last]) <= 1e-8 + 1e-11 * abs(found[last]):
        if any_of((abs(other - found) > abs(nudge) / 100 + 1e-12)[positions(last)]):
            raise ValueError("no estimate: in these data some unknowns are collinear with the groups' own")
    return found


def is_narrow(objective: function, point: array) -> bool:
    """A peak that is no wider than the rounding in a fit is a spread that has collapsed."""
    nudge = 1e-10 * (1 + positions(size(point))) * point
    top = objective(point)
    return not 2 * top - objective(point + nudge) - objective(point - nudge) < 0.1 + 1e-9 * abs(top)


def require_bound(update: function, objective: function, fitted_alone: function, codes: array, count: int, shared: int):
    """If the shared unknowns can fit one group exactly, its spread collapses, and no peak is the maximum."""
    groups = members(codes, count)
    smallest = ranked(tally(codes, count))
    for k in range(min(count, MOST_GROUPS)):
        # Where the group is too small to settle them, they can fit further observations as well.
        for extra in range(shared):
            others = which(codes != smallest[k])
            own = joined(member(groups, smallest[k]), others[positions(min(extra, size(others)))])
            point = attempted(fitted_alone, own)
            if not is_missing(point):
                point = attempted(update, point)
                if is_missing(point) or is_narrow(objective, point):
                    raise ValueError("the search failed: one group is fitted so closely that its spread may be 0")
                break
