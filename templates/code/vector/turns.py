def leap(turn: function, point: array, once: array, twice: array, unit: array):
    """Turns converge slowly, so their path is extrapolated (Varadhan and Roland's SQUAREM), if that gains."""
    move = once - point
    bend = twice - once - move
    last: int = size(point) - 1
    weight = (positions(size(point)) < last) / unit
    reach = sqrt(sum_of((move * weight) ** 2) / sum_of((bend * weight) ** 2))
    for shortening in range(4):
        if 1 < reach < inf:
            landed = attempted(turn, point + 2 * reach * move + reach**2 * bend)
            if not is_missing(landed) and landed[last] >= twice[last] - 1e-11 * abs(twice[last]):
                return landed
        reach = reach / 4
    return twice


def settled(turn: function, start: array):
    """`turn` gives each level of unknowns its best values in turn, and after them the objective."""
    point = turn(start)
    unknowns = positions(size(point) - 1)
    least = 1e-3 * abs(point - start) + 1e-300
    for count in range(100):
        once = turn(point)
        twice = turn(once)
        unit = abs(twice) + least
        if max_of((abs(twice - once) / unit)[unknowns]) <= 1e-12:
            return twice
        point = leap(turn, point, once, twice, unit)
    raise ValueError("no estimate: the unknowns did not settle; the objective may keep rising without a maximum")


def by_turns(turn: function, start: function, codes: array, count: int):
    """From the pooled estimates, and from those of single groups, since a tight group has a peak of its own."""
    found = settled(turn, start(positions(size(codes))))
    last: int = size(found) - 1
    groups = members(codes, count)
    for k in range(min(count, 100)):
        rival = attempted(lambda own: turn(start(own)), member(groups, k))
        if not is_missing(rival) and rival[last] > found[last] + 1e-6:
            found = settled(turn, rival)
    # Started a little way off, the turns come back, unless the maximum is a ridge.
    nudge = 0.01 * pick(abs(found) < 1e-9, -1, found)
    other = attempted(lambda point: settled(turn, point), found - nudge)
    if not is_missing(other) and abs(other[last] - found[last]) <= 1e-8 + 1e-11 * abs(found[last]):
        if any_of((abs(other - found) > abs(nudge) / 100 + 1e-12)[positions(last)]):
            raise ValueError("no estimate: in these data some unknowns are collinear with the groups' own")
    return found


def require_bound(turn: function, fitted_alone: function, codes: array, count: int, shared: int):
    """If the shared unknowns can fit one group exactly, its spread collapses, and no peak is the maximum."""
    groups = members(codes, count)
    for k in range(min(count, 100)):
        # Where the group is too small to settle them, they can fit further observations as well.
        for extra in range(shared):
            others = which(codes != k)
            point = attempted(fitted_alone, joined(member(groups, k), others[positions(min(extra, size(others)))]))
            if not is_missing(point):
                # Rounding may leave a trace of spread, whose weight then hides all the other observations.
                if collapses(turn, point):
                    raise ValueError("no estimate: the objective grows without bound, as a group can be fitted exactly")
                break
