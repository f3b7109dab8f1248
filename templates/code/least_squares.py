def weighted_rows(design: array, weights: array, target: array):
    """Equations for `least_squares`: the coefficients' factors, then the target."""
    return beside(design, target) * down(sqrt(zeros(rows(design)) + weights))


def normal_rows(mean: array, covariance: array, scale, places: array, width: int):
    """A normal prior on the coefficients at some places, as further equations."""
    factor = cholesky(solve(covariance, diagonal(zeros(size(places)) + 1))) / sqrt(2 * scale)
    return beside(product(factor, matches(places, positions(width))), times(factor, mean))


def least_squares(equations: array, curvature: array, slope: array):
    """Minimises the squared errors plus the penalty, by QR, which keeps the digits that the normal equations lose."""
    width: int = columns(equations) - 1
    root = sqrt(curvature / 2)
    stacked = above(equations, beside(diagonal(root), pick(root > 0, -slope / (2 * root), 0)))
    if not all_of(isfinite(stacked)):
        raise ValueError("the model has no finite value at these data")
    reduced = triangle(stacked)
    leading = positions(width)
    factor = square_of(reduced, leading)
    lengths = sqrt(column_sums(factor * factor))
    if not all_of(abs(diagonal_of(factor)) > 1e-14 * lengths):
        raise ValueError("no estimate: the columns are collinear, or there are fewer rows than coefficients")
    if not all_of(abs(diagonal_of(factor)) > 1e-12 * lengths):
        raise ValueError("the search failed: the columns are so nearly collinear that rounding would decide")
    return back_solve(factor, flat(take_columns(reduced, width))[leading])


def quadratic_peak(gradient: function, curvature: array):
    """Each further step corrects the rounding of the one before, since the slope is taken from the residuals."""
    unit = sqrt(abs(diagonal_of(curvature)))
    if not is_definite(curvature, unit):
        raise ValueError("the search failed: the columns are collinear or nearly so, or a group is empty")
    point = zeros(size(unit))
    for turn in range(20):
        step = solve_in_units(curvature, gradient(point))
        point = point + step
        if not max_of(abs(step) * unit) > 1e-14 * max_of(abs(point) * unit):
            break
    return point
