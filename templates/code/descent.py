def solve_in_units(curvature: array, slope: array):
    """A trace of damping gives a singular system some solution; Newton's next step takes out its bias."""
    unit = sqrt(larger(diagonal_of(curvature), 1e-300))
    return solve(curvature / outer(unit, unit) + diagonal(zeros(size(unit)) + 1e-14), slope / unit) / unit


def settle(curvature: array, slope: array, point: array, l1: array, low: array, high: array):
    """The minimum of a quadratic with the signs and edges of the point held. A coefficient that reaches one stays."""
    for turn in range(size(point)):
        active = which(both(either(point != 0, l1 == 0), both(low < point, point < high)))
        if size(active) == 0:
            break
        here = point[active]
        step = -solve_in_units(square_of(curvature, active), slope[active] + l1[active] * sign(here))
        least = larger(low[active], pick(both(l1[active] > 0, here > 0), 0, -inf))
        most = smaller(high[active], pick(both(l1[active] > 0, here < 0), 0, inf))
        limit = smaller(larger(here + step, least), most)
        rooms = pick(limit == here + step, inf, (limit - here) / step)
        share = min(min_of(rooms), 1)
        point[active] = pick(rooms <= share, limit, here + share * step)
        slope = slope + times(take_columns(curvature, active), point[active] - here)
        if min_of(rooms) == inf:
            break
    return point


def kinked_minimum(curvature: array, gradient: array, start: array, l1: array, low: array, high: array):
    """Of a quadratic plus l1 * |point| in a box: coordinate descent finds the zeros, and `settle` the digits."""
    point = start + 0
    own = larger(diagonal_of(curvature), 1e-300)
    for turn in range(30):
        slope = gradient + times(curvature, point - start)
        before = point + 0
        for j in range(size(point)):
            wanted = point[j] - slope[j] / own[j]
            moved = min(max(sign(wanted) * max(abs(wanted) - l1[j] / own[j], 0), low[j]), high[j])
            slope = slope + flat(take_rows(curvature, j)) * (moved - point[j])
            point[j] = moved
        point = settle(curvature, slope, point, l1, low, high)
        if max_of(own * (point - before) ** 2) <= 1e-22 * max_of(own * point**2):
            break
    return point


def descend(loss: function, gradient: function, hessian: function, point: array, limits: array):
    """Newton's method on a loss plus l1 * |point| in a box; `limits` has the rows l1, low and high.

    After the last point comes how it ended: 0 if it was still moving, 1 at a minimum, 2 at one with no other nearby.
    """
    l1 = flat(take_rows(limits, 0))
    low = flat(take_rows(limits, 1))
    high = flat(take_rows(limits, 2))
    first = abs(diagonal_of(hessian(point)))
    halvings: int = 0
    for turn in range(200):
        value = loss(point) + sum_of(l1 * abs(point))
        slope = gradient(point)
        curvature = hessian(point)
        if not (halvings < 400 and isfinite(value) and all_of(isfinite(slope)) and all_of(isfinite(curvature))):
            break
        bowl = curvature
        if SEARCHED:
            bowl = curved_up(curvature)
        if KINKED:
            goal = kinked_minimum(bowl, slope, point, l1, low, high)
        else:
            goal = point - solve_in_units(bowl, slope)
        unit = sqrt(larger(abs(diagonal_of(curvature)), first))
        # A short step may still gain much, where the point is far from 0 or a kink is sharp.
        gain = sum_of((goal - point) * times(bowl, goal - point))
        tolerance = 1e-8 if gain <= 1e-12 * abs(value) else 1e-14
        if max_of(abs(goal - point) * unit) <= tolerance * max_of(abs(point) * unit) + 1e-11 * sqrt(abs(value)):
            # Far out on a slope that levels off, as with separated classes, the curvature has vanished.
            off_edge = either(both(low < goal, goal < high), abs(slope) <= l1 + 1e-9 * unit * sqrt(abs(value)))
            loose = which(both(either(goal != 0, abs(slope) >= l1 * (1 - 1e-9)), off_edge))
            return joined(goal, 1 + is_definite(square_of(curvature, loose), unit[loose]))
        for halving in range(200):
            if loss(goal) + sum_of(l1 * abs(goal)) <= value + 1e-12 * abs(value):
                break
            goal = (point + goal) / 2
            halvings += 1
        point = goal
    return joined(point, 0)


def curved_up(curvature: array):
    """Where the loss curves down in some direction, enough is added to turn that round, so that a step goes down."""
    unit = sqrt(larger(abs(diagonal_of(curvature)), 1e-300))
    scaled = curvature / outer(unit, unit)
    least = min_of(eigenvalues(scaled)) if all_of(isfinite(scaled)) else 0
    return curvature + diagonal(2 * max(-least, 0) * unit**2)


def only_minimum(ending: array):
    """The point of a descent, if that ended well."""
    if ending[size(ending) - 1] < 2:
        raise ValueError(
            "the search failed: it confirmed no single maximum; collinear columns or separated classes do this"
        )
    return ending[positions(size(ending) - 1)]


def no_limits(count: int):
    return outer((0, -inf, inf), zeros(count) + 1)
