def best_of(loss_at: function, grid: array):
    values = zeros(size(grid))
    for k in range(size(grid)):
        value = loss_at(grid[k])
        values[k] = -value if isfinite(value) else -inf
    return grid[place_of_max(values, size(grid))]


def tuned(loss_at: function, point: array, places: array, factors: array):
    """Each of these entries in turn is multiplied by the best of the factors."""
    for k in range(size(places)):
        is_chosen = positions(size(point)) == places[k]
        factor = best_of(lambda trial: loss_at(pick(is_chosen, point * trial, point)), factors)
        point = pick(is_chosen, point * factor, point)
    return point


def fitted_to(design: array, weights: array, target: array):
    weighted_design = design * down(weights)
    return solve_in_units(cross(weighted_design, design), times(transposed(weighted_design), target))


def likely_starts(design: array, loss: function, limits: array, others: array, y: array, offset: array, draws: int):
    """One a row: the best constant predictor, fits to the data and their logarithms, and fits to a few rows each.

    `others` are allowed values of the family's other unknowns, whose sizes are then chosen to suit each start.
    """
    margin = 0.01 * smaller(flat(take_rows(limits, 2)) - flat(take_rows(limits, 1)), 1)
    low = flat(take_rows(limits, 1)) + margin
    high = flat(take_rows(limits, 2)) - margin
    loss_at: function = lambda b: loss(smaller(larger(b, low), high), 0)
    even = zeros(rows(design)) + 1
    places = columns(design) + positions(size(others))
    powers = exp(positions(61) - 30)
    level = fitted_to(design, even, even)
    constant = best_of(lambda c: loss_at(joined(c * level, others)), joined(0, joined(powers, -powers)))
    starts = matrix_of_zeros(3 + draws, size(low))
    for k in range(3 + draws):
        target = even * constant if k == 0 else log(y + (min_of(y) == 0)) - offset if k == 2 else y - offset
        # Under these weights a few rows count for most, as outliers may not.
        weights = even if k < 3 else log(fmod(abs(sin(positions(rows(design)) + 78.233 * k)) * 43758.5453, 1)) ** 8
        if all_of(isfinite(target)):
            start = tuned(loss_at, joined(fitted_to(design, weights, target), others), places, powers)
            others = start[places]
            set_row(starts, k, smaller(larger(start, low), high))
    return starts


def hardened(loss: function, gradient: function, hessian: function, point: array, limits: array, softness):
    """A descent in which kinks are rounded, by a softness that is taken towards 0. It ends as `descend` does."""
    for decade in range(13 if softness > 0 else 1):
        soft = softness * 10**-decade
        found = descend(lambda b: loss(b, soft), lambda b: gradient(b, soft), lambda b: hessian(b, soft), point, limits)
        point = found[positions(size(point))]
        # Between sharp kinks the loss is all but level, so only the first descent can tell that its minimum is alone.
        if found[size(point)] < (2 if decade == 0 else 1):
            # So near to 0, it is rounding that keeps a descent moving.
            return joined(point, 2 if decade > 8 else 0)
    return joined(point, 2)


def rises_around(loss_at: function, curvature: array, point: array) -> bool:
    """From a start far out on a slope that levels off, a descent can seem to end. A true minimum rises on all sides."""
    unit = sqrt(larger(abs(diagonal_of(curvature)), 1e-300))
    inverse = solve(
        curvature / outer(unit, unit) + diagonal(zeros(size(unit)) + 1e-14), diagonal(zeros(size(unit)) + 1)
    )
    for j in range(size(point)):
        direction = flat(take_rows(inverse, j))
        reach = 0.05 * direction / sqrt(abs(direction[j])) / unit
        if loss_at(point + reach) <= loss_at(point) + 1e-7 or loss_at(point - reach) <= loss_at(point) + 1e-7:
            return False
    return True


def from_starts(
    loss: function, gradient: function, hessian: function, limits: array, starts: array, softness, is_convex: bool
):
    """The lowest minimum. A descent that failed wins if it got clearly lower, for then no minimum is the lowest."""
    ends = matrix_of_zeros(0, columns(starts))
    minima = zeros(0)
    failed = inf
    l1 = flat(take_rows(limits, 0))
    is_allowed: function = lambda b: all_of(both(flat(take_rows(limits, 1)) <= b, b <= flat(take_rows(limits, 2))))
    loss_at: function = lambda b: loss(b, 0) + sum_of(l1 * abs(b)) if is_allowed(b) else inf
    for k in range(rows(starts)):
        ending = hardened(loss, gradient, hessian, flat(take_rows(starts, k)), limits, softness)
        point = ending[positions(columns(starts))]
        has_failed: bool = ending[size(point)] < 2
        if not has_failed and softness == 0:
            has_failed = not rises_around(loss_at, hessian(point, 0), point)
        if is_convex and not has_failed:
            return point
        if has_failed:
            failed = loss_at(point) if loss_at(point) < failed else failed
        else:
            ends = above(ends, point)
            minima = joined(minima, loss_at(point))
    if size(minima) == 0 or failed < min_of(minima) - 1e-7 * (1 + abs(min_of(minima))):
        return only_minimum(zeros(1))
    return agreed(loss_at, ends, minima)


def agreed(loss_at: function, ends: array, minima: array):
    """The lowest end, if several descents reached it, no other ties with it, and few found a minimum of their own."""
    tolerance = 1e-8 * (1 + abs(min_of(minima)))
    best = flat(take_rows(ends, place_of_max(-minima, size(minima))))
    is_lowest = minima <= min_of(minima) + tolerance
    lone: int = 0
    for k in range(size(minima)):
        lone += sum_of(abs(minima - minima[k]) <= tolerance) == 1
        if is_lowest[k] and not loss_at((best + flat(take_rows(ends, k))) / 2) <= minima[k] + tolerance:
            raise ValueError("the search failed: it found different peaks of the same height, and cannot choose")
    if sum_of(is_lowest) < 3 or lone > size(minima) / 12:
        raise ValueError("the search failed: its starts led to many peaks, so there may be a higher one")
    return best


def trusted(losses: array, bulk: array):
    """No value where the terms of the losses, whose sizes add up to the bulk, cancel so far that rounding decides."""
    return losses if sum_of(bulk) <= 1e7 * sum_of(1 + abs(losses)) else inf


def scatter(values: array):
    """The standard deviation, or 1 if that is 0."""
    deviation = sqrt(sum_of((values - sum_of(values) / size(values)) ** 2) / size(values))
    return deviation if deviation > 0 else 1
