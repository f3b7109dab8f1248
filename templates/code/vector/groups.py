def spread(value: array, count: int, name: words):
    """A known value for each of `count` places."""
    if size(value) != 1 and size(value) != count:
        fail(name, " must be one number, or have one for each component")
    return zeros(count) + flat(value)


def cells(codes: array, count: int):
    """The places of the observations in each group."""
    if any_of(tally(codes, count) == 0):
        raise ValueError("no estimate: a group has no observations")
    return members(codes, count)


def group_sums(values: array, codes: array, count: int):
    """One row a group."""
    sums = matrix_of_zeros(count, columns(values))
    groups = members(codes, count)
    for k in range(count):
        set_row(sums, k, column_sums(take_rows(values, member(groups, k))))
    return sums


def group_means(values: array, codes: array, count: int):
    sizes = tally(codes, count)
    if any_of(sizes == 0):
        raise ValueError("no estimate: a group has no observations")
    means = group_sums(values, codes, count) / down(sizes)
    # A second pass takes out the rounding of the first.
    return means + group_sums(values - take_rows(means, codes), codes, count) / down(sizes)


def shares(weights: array):
    """Each row divided by its sum. The weights are the counts, plus the prior's argument less 1."""
    if any_of(weights < 0):
        raise ValueError("no estimate: the posterior density grows without bound, as a count plus its prior is below 1")
    if any_of(row_sums(weights) == 0):
        raise ValueError("no estimate: with no counts, the objective has no single maximum")
    return weights / down(row_sums(weights))


def is_definite(matrix: array, unit: array) -> bool:
    """Whether a symmetric matrix, measured in the units, is positive definite beyond rounding."""
    scaled = matrix / outer(unit, unit)
    return all_of(isfinite(scaled)) and (size(unit) == 0 or min_of(eigenvalues(scaled)) > 1e-13)


def known_covariance(matrix: array, width: int, name: words):
    if rows(matrix) != width or columns(matrix) != width or any_of(diagonal_of(matrix) <= 0):
        fail(name, " must be a covariance matrix, with a row and a column for each column of the data")
    unit = sqrt(diagonal_of(matrix))
    if any_of(abs(matrix - transposed(matrix)) > 1e-10 * outer(unit, unit)) or not is_definite(matrix, unit):
        fail(name, " must be symmetric and positive definite")
    return matrix


def covariances(values: array, means: array, codes: array, count: int):
    """For each group, the mean outer product of the deviations, flattened to one row."""
    found = matrix_of_zeros(count, columns(values) * columns(values))
    groups = cells(codes, count)
    for k in range(count):
        own = take_rows(values, member(groups, k))
        deviations = own - take_rows(means, member(groups, k))
        covariance = cross(deviations, deviations) / rows(own)
        rounding = 1e-15 * column_sums(own * own) / rows(own)
        if not is_definite(covariance, sqrt(diagonal_of(covariance) + rounding)):
            raise ValueError(
                "no estimate: the likelihood grows without bound, as the deviations span too few directions"
            )
        set_row(found, k, flat(covariance))
    return found


def shrunk(means: array, sizes: array, covariance: array, prior_mean: array, prior_covariance: array):
    """The posterior mode of each group's mean under a normal prior."""
    for k in range(rows(means)):
        pull = solve(prior_covariance + covariance / sizes[k], flat(take_rows(means, k)) - prior_mean)
        set_row(means, k, prior_mean + times(prior_covariance, pull))
    return means


def dirichlet(values: array):
    """Newton's method, from the estimate by moments."""
    if columns(values) < 2 or any_of(values <= 0) or any_of(abs(row_sums(values) - 1) > 1e-6):
        raise ValueError("each row of the data must hold positive shares that sum to 1")
    logs = column_sums(log(values)) / rows(values)
    means = column_sums(values) / rows(values)
    variance = sum_of((values - across(means, rows(values))) ** 2) / rows(values)
    if not variance > 1e-31:
        raise ValueError("no estimate: the rows are all equal, so the likelihood keeps rising")
    ending = descend(
        lambda a: sum_of(log_gamma(a) - a * logs) - lgamma(sum_of(a)) if all_of(a > 0) else inf,
        lambda a: digamma(a) - digamma(sum_of(a)) - logs,
        lambda a: diagonal(polygamma(1, a)) - polygamma(1, sum_of(a)),
        means * max(sum_of(means * (1 - means)) / variance - 1, 0.01),
        no_limits(columns(values)),
    )
    return only_minimum(ending)


def levels(values: array, given: array, name: words):
    """The labels in sorted order: those that the caller lists, or else those seen."""
    if is_missing(given):
        return sorted_set(values)
    listed = sorted_set(labelled(given, "labels", 1))
    if size(listed) != size(given) or not all_of(is_among(values, listed)):
        fail(name, " must have only labels that are listed, and each must be listed once")
    return listed
