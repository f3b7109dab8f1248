def column_centres(design: array, has_intercept: bool):
    """A free intercept, in the first column, can take up the means of the others. That saves digits."""
    return column_sums(design) / rows(design) * (positions(columns(design)) > 0) * has_intercept


def penalty(width: int, curvature: array, slope: array, l1: array, low: array, high: array):
    """A column for each coefficient b of a term, which adds curvature * b^2 / 2 + slope * b + l1 * |b| to the loss."""
    smooth = beside(spread(curvature, width), spread(slope, width))
    box = beside(spread(low, width), spread(high, width))
    return transposed(beside(beside(smooth, spread(l1, width)), box))


def regression(design: array, has_intercept: bool, law: function, prior: array, bend: function, search: function):
    """The coefficients, and after them the family's other unknowns.

    `law(order, eta, others, softness)` has a row for each observation: its loss, its gradient in eta and the others, or
    its Hessian row by row. `prior` is from `penalty`, and `bend(order, point)` is the same for the rest of the prior.
    """
    width: int = columns(design)
    centres = column_centres(design, has_intercept)
    design = design - across(centres, rows(design))
    # Each of the others is the coefficient of a column of ones, in a predictor of its own.
    owner = larger(positions(columns(prior)) - width + 1, 0)
    wide = beside(design, matrix_of_zeros(rows(design), columns(prior) - width) + 1)
    each: function = lambda order, b, soft: law(order, times(design, b[which(owner == 0)]), b[which(owner > 0)], soft)
    curvature = flat(take_rows(prior, 0))
    slope = flat(take_rows(prior, 1))
    found = search(
        design,
        lambda b, soft: sum_of(each(0, b, soft)) + sum_of(b * (curvature * b / 2 + slope) + bend(0, b)),
        lambda b, soft: column_sums(wide * take_columns(each(1, b, soft), owner)) + curvature * b + slope + bend(1, b),
        lambda b, soft: chained(wide, owner, each(2, b, soft)) + diagonal(curvature + bend(2, b)),
        take_rows(prior, 2 + positions(3)),
    )
    found[0] -= sum_of(centres * found[positions(width)])
    return found


def chained(wide: array, owner: array, bends: array):
    """The Hessian in the coefficients, from that of each observation in its predictors."""
    count: int = max_of(owner) + 1
    hessian = matrix_of_zeros(0, size(owner))
    for k in range(count):
        scaled = wide * take_columns(bends, k * count + owner)
        hessian = above(hessian, cross(take_columns(wide, which(owner == k)), scaled))
    return hessian


def from_zero(loss: function, gradient: function, hessian: function, limits: array):
    """For a convex loss that has a value everywhere, one start is enough."""
    start = smaller(larger(0, flat(take_rows(limits, 1))), flat(take_rows(limits, 2)))
    return only_minimum(descend(lambda b: loss(b, 0), lambda b: gradient(b, 0), lambda b: hessian(b, 0), start, limits))


def placed(values: array, places: array, count: int):
    """Zeros, but for the values at these places."""
    whole_row = zeros(count)
    whole_row[places] = spread(values, size(places))
    return whole_row
