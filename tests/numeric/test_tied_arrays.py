"""Unknown arrays that are tied to other unknowns: their estimates, and where there must be none."""

import numpy as np
import pytest
from scipy import optimize, stats

import derive

RANDOM, N = np.random.default_rng(0), 60
G, T = np.arange(N) % 5, RANDOM.normal(size=N)
X, Z = np.column_stack([np.ones(N), RANDOM.normal(size=(N, 2))]), np.column_stack([np.ones(N), T])
Y = X @ [1, 2, 3] + RANDOM.normal(size=N) * np.exp(T / 2)
BY_GROUP = np.array([0, 3, 6, -2, 9.0])[G] + RANDOM.normal(size=N)
UNEVEN = "y[i] ~ Normal(dot(w, x[i]), exp(dot(v, z[i])))"
LEVELS = "y[i] ~ Normal(mu[g[i]], sigma^2); mu[k] ~ Normal(nu, tau^2); estimate mu, nu, tau, sigma"
TWO_SAMPLES = "y[i] ~ Normal(dot(w, x[i]), sigma^2); z[j] ~ Normal(dot(w, u[j]), 4*sigma^2)"


@pytest.mark.parametrize("scale, shift", [(1, 0), (1e-8, 0), (1e8, 1e12)])
def test_a_variance_with_its_own_predictor_in_any_units(scale, shift):
    def loss(point):
        return -stats.norm.logpdf(Y, X @ point[:3], np.exp(Z @ point[3:] / 2)).sum()

    best = optimize.minimize(loss, np.zeros(5), method="BFGS").x
    found = derive.estimate(UNEVEN).function()(y=scale * Y + shift, x=X, z=Z)
    assert (found["w"] - [shift, 0, 0]) / scale == pytest.approx(best[:3], abs=1e-4)
    assert found["v"] - [2 * np.log(scale), 0] == pytest.approx(best[3:], abs=1e-4)


@pytest.mark.parametrize(
    "model, data",
    [
        (LEVELS, {"y": BY_GROUP, "g": G}),
        (LEVELS, {"y": 1e3 * BY_GROUP + 1e7, "g": G}),
        (UNEVEN, {"y": Y, "x": X, "z": np.column_stack([np.ones(N), np.arange(N) == 0])}),
        (UNEVEN, {"y": Y, "x": X, "z": np.column_stack([np.ones(N), np.arange(N) != 7])}),
        (UNEVEN, {"y": Y, "x": X, "z": np.column_stack([Z, np.arange(N) < 2])}),
        ("y[i] ~ Normal(dot(w, x[i]), sigma[g[i]]^2)", {"y": Y, "x": X, "g": np.arange(N) < 2}),
        ("y[i] ~ Normal(dot(w, x[i]), 1); w[j] ~ Laplace(0, s); estimate w, s", {"y": Y, "x": X}),
        (TWO_SAMPLES, {"y": X @ [1, 2, 3], "x": X, "z": X @ [1, 2, 3], "u": X}),
        (TWO_SAMPLES, {"y": Y, "x": X[:, [0, 1, 1]], "z": Y, "u": X[:, [0, 1, 1]]}),
    ],
    ids=[
        "the levels shrink to their mean",
        "the same, far from 0",
        "one row has a variance of its own",
        "the same, coded by the other rows",
        "two rows have a variance of their own",
        "a group has fewer rows than coefficients",
        "a lasso with no prior on its scale",
        "an exact fit",
        "collinear columns",
    ],
)
def test_no_estimate_is_given_where_there_is_none(model, data):
    with pytest.raises((derive.NoEstimateError, derive.SearchError)):
        derive.estimate(model).function()(**data)


def test_a_lasso_whose_scale_is_sought_has_exact_zeros():
    x = np.column_stack([X, RANDOM.normal(size=(N, 2))])

    def loss(point):  # w is the difference of two halves that are not negative
        w, lam = point[:5] - point[5:10], point[10]
        return ((Y - x @ w) ** 2).sum() / 2 + lam * point[:10].sum() - 5 * np.log(lam) - stats.gamma.logpdf(lam, 80)

    best = optimize.minimize(loss, np.ones(11), bounds=[(0, None)] * 10 + [(0.1, None)], tol=1e-14).x
    model = "y[i] ~ Normal(dot(w, x[i]), 1); w[j] ~ Laplace(0, 1/lam); lam ~ Gamma(80, 1)"
    found = derive.estimate(model).function()(y=Y, x=x)
    assert [*found["w"], found["lam"]] == pytest.approx([*best[:5] - best[5:10], best[10]], abs=1e-4)
    assert list(found["w"] == 0) == list(best[:5] + best[5:10] == 0) and 0 in found["w"]


def test_more_named_coefficients_than_a_small_sample_has_rows():
    columns = {f"x_{k}": RANDOM.normal(size=N) for k in range(30)}
    d = derive.estimate(f"y[i] ~ Normal({' + '.join(f'b_{k}*x_{k}[i]' for k in range(30))}, sigma^2)")
    found, expected = d.function()(y=Y, **columns), np.linalg.lstsq(np.column_stack([*columns.values()]), Y)[0]
    assert d.kind == "closed" and [found[f"b_{k}"] for k in range(30)] == pytest.approx(expected)


def test_more_groups_than_a_matrix_of_coefficients_holds():
    g, x = np.arange(21_000) // 3, RANDOM.normal(size=21_000)
    y = g / 1000 + 2 * x + RANDOM.normal(size=21_000)
    within_x, within_y = (each - each.reshape(-1, 3).mean(1)[g] for each in (x, y))
    found = derive.estimate("y[i] ~ Normal(a[g[i]] + b*x[i], sigma^2)").function()(y=y, g=g, x=x)
    assert found["b"] == pytest.approx(within_x @ within_y / (within_x @ within_x))


@pytest.mark.parametrize("predictor", ["dot(w, x[i])", "w_0 + w_1*t[i] + w_2*u[i] + w_3*t[i]^2 + w_4*u[i]^2"])
def test_a_trend_in_the_number_of_the_row(predictor):
    named = {"t": X[:, 1], "u": X[:, 2]}
    columns, data = (X, {"x": X}) if "dot" in predictor else (np.column_stack([X, X[:, 1:] ** 2]), named)
    found = derive.estimate(f"y[i] ~ Normal({predictor} + b*i, 1)").function()(y=Y, **data)
    assert found["b"] == pytest.approx(np.linalg.lstsq(np.column_stack([columns, np.arange(1, N + 1)]), Y)[0][-1])


def test_a_regression_whose_density_holds_an_integral():
    y, x, seen = Y[:25] / 3, X[:25, :2], np.arange(25) % 4 > 0

    def loss(w):
        return -np.where(seen, stats.t.logpdf(y, 4, x @ w), stats.t.logsf(y, 4, x @ w)).sum()

    d = derive.estimate("y[i] ~ Censored(StudentT(4, dot(w, x[i]), 1), observed=d[i])")
    assert d.function()(y=y, x=x, d=seen)["w"] == pytest.approx(optimize.minimize(loss, [0, 0]).x, abs=1e-4)


def test_rounding_is_not_taken_for_a_shared_spread():
    f = derive.estimate("x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)").function()
    with pytest.raises(derive.NoEstimateError):
        f(x=np.full(3000, 0.1), g=np.arange(3000) % 3, y=np.full(3000, 0.7))


def test_one_vector_of_counts_beside_a_sample():
    f = derive.estimate("x[i] ~ Multinomial(p=p); y ~ Multinomial(N, p)").function()
    assert f(x=[[1, 2, 3], [2, 2, 0]], y=[1, 1, 1])["p"] == pytest.approx(np.array([4, 5, 4]) / 13)
