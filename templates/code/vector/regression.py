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
        raise ValueError("no estimate: the model has no finite value at these data")
    reduced = triangle(stacked)
    leading = positions(width)
    factor = square_of(reduced, leading)
    if not all_of(abs(diagonal_of(factor)) > 1e-12 * sqrt(column_sums(factor * factor))):
        raise ValueError("no estimate: the columns are collinear, or there are fewer rows than coefficients")
    return back_solve(factor, flat(take_columns(reduced, width))[leading])


def column_centres(design: array, has_intercept: bool):
    """A free intercept, in the first column, can take up the means of the others. That saves digits."""
    return column_sums(design) / rows(design) * (positions(columns(design)) > 0) * has_intercept


def regression(design: array, has_intercept: bool, loss: function, slopes: function, bends: function, prior: array):
    """`loss` and its two derivatives act on the predictor. The rows of `prior` are those of `penalty`."""
    centres = column_centres(design, has_intercept)
    design = design - across(centres, rows(design))
    curvature = flat(take_rows(prior, 0))
    slope = flat(take_rows(prior, 1))
    low = flat(take_rows(prior, 3))
    high = flat(take_rows(prior, 4))
    found = newton(
        lambda b: sum_of(loss(times(design, b))) + sum_of(b * (curvature * b / 2 + slope)),
        lambda b: times(transposed(design), slopes(times(design, b))) + curvature * b + slope,
        lambda b: cross(design * down(zeros(rows(design)) + bends(times(design, b))), design) + diagonal(curvature),
        smaller(larger(0, low), high),
        flat(take_rows(prior, 2)),
        low,
        high,
    )
    found[0] -= sum_of(centres * found)
    return found


def penalty(width: int, name: words, curvature: array, slope: array, l1: array, low: array, high: array):
    """A column for each coefficient b of a term, which adds curvature * b^2 / 2 + slope * b + l1 * |b| to the loss."""
    smooth = beside(spread(curvature, width, name), spread(slope, width, name))
    box = beside(spread(low, width, name), spread(high, width, name))
    return transposed(beside(beside(smooth, spread(l1, width, name)), box))


def log_softmax(design: array, coefficients: array):
    scores = product(design, transposed(as_rows(coefficients, columns(design))))
    scores = scores - down(row_maxima(scores))
    return scores - down(log(row_sums(exp(scores))))


def softmax_hessian(design: array, chances: array):
    """The coefficients run through the columns for one class after another."""
    place = positions(columns(chances) * columns(design))
    owner = quotient(place, columns(design))
    repeated = take_columns(design, place % columns(design))
    scaled = repeated * take_columns(chances, owner)
    return cross(scaled, repeated) * matches(owner, owner) - cross(scaled, scaled)


def softmax_regression(design: array, has_intercept: bool, outcomes: array, prior: array):
    """One row a class. Adding a number to a whole column changes no chance, so a free column is held to sum to 0."""
    centres = column_centres(design, has_intercept)
    design = design - across(centres, rows(design))
    column = positions(columns(outcomes) * columns(design)) % columns(design)
    curvature = flat(take_rows(prior, 0))[column]
    slope = flat(take_rows(prior, 1))[column]
    held = matches(column, column) * down((curvature == 0) * column_sums(design * design)[column] / columns(outcomes))
    none = zeros(size(column))
    flattened = newton(
        lambda b: sum_of(b * (curvature * b / 2 + slope)) - sum_of(outcomes * log_softmax(design, b)),
        lambda b: flat(cross(exp(log_softmax(design, b)) - outcomes, design)) + curvature * b + slope,
        lambda b: softmax_hessian(design, exp(log_softmax(design, b))) + diagonal(curvature) + held,
        none,
        none,
        none - inf,
        none + inf,
    )
    found = as_rows(flattened, columns(design))
    shift = times(found, centres)
    return found - outer(shift - sum_of(shift) / size(shift), positions(columns(design)) == 0)
