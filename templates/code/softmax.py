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
    """One row a class. Adding a number to a whole column changes no chance, so a free column is held to sum to 0.

    `outcomes` holds the count of each class in each observation.
    """
    trials = down(row_sums(outcomes))
    if has_intercept and any_of(column_sums(outcomes) == 0):
        raise ValueError("no estimate: a class has no observations")
    centres = column_centres(design, has_intercept)
    design = design - across(centres, rows(design))
    column = positions(columns(outcomes) * columns(design)) % columns(design)
    curvature = flat(take_rows(prior, 0))[column]
    slope = flat(take_rows(prior, 1))[column]
    limits = take_columns(take_rows(prior, 2 + positions(3)), column)
    l1 = flat(take_rows(limits, 0))
    # A lasso alone is level along such a shift between the middle two classes, so it too is held, but only just.
    grip = (curvature == 0) * pick(l1 > 0, 1e-7, 1) * column_sums(design * design)[column] / columns(outcomes)
    held = matches(column, column) * down(grip)
    ending = descend(
        lambda b: sum_of(b * (curvature * b / 2 + slope)) - sum_of(outcomes * log_softmax(design, b)),
        lambda b: flat(cross(trials * exp(log_softmax(design, b)) - outcomes, design)) + curvature * b + slope,
        lambda b: softmax_hessian(design * sqrt(trials), exp(log_softmax(design, b))) + diagonal(curvature) + held,
        zeros(size(column)),
        limits,
    )
    found = as_rows(only_minimum(ending), columns(design))
    for j in range(columns(design)):
        if l1[j] > 0 and curvature[j] == 0:
            found = found - across(median_of(take_columns(found, j)) * (positions(columns(design)) == j), rows(found))
    shift = times(found, centres)
    return found - outer(shift - sum_of(shift) / size(shift), positions(columns(design)) == 0)
