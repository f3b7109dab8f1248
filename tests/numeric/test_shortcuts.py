"""The quick routes refuse what the plain ones refuse, and agree with them."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats
from sklearn.linear_model import Lasso

import derive
from derive.errors import DataError, NoEstimateError

LINE = "y[i] ~ Normal(b + dot(w, x[i]), 1)"
LOGISTIC = "y[i] ~ Bernoulli(sigmoid(b + dot(w, x[i])))"


@pytest.mark.parametrize(
    "model",
    [
        LINE,
        f"{LINE}; w[j] ~ Laplace(0, 0.05)",
        LOGISTIC,
        f"{LOGISTIC}; w[j] ~ Laplace(0, 0.05)",
        "y[i] ~ Poisson(exp(dot(w, x[i]))); w[j] >= 0",
        "x[i, j] ~ Normal(mu[y[i], j], sigma[y[i], j]^2)",
        "x[i, j] ~ Poisson(rate[y[i], j])",
        "x[i] ~ Multinomial(p=theta[y[i]])",
    ],
)
def test_a_value_that_is_not_finite_is_named(model):
    function, random = derive.estimate(model).function(), np.random.default_rng(0)
    for rows in (30, 60_000):
        x, y = 1.0 * random.poisson(2, (rows, 4)), np.arange(rows) % 2
        for at, value in ((17, np.nan), (17, np.inf), (18, -np.inf)):
            spoilt = x.copy()
            spoilt[at, 2] = value
            with pytest.raises(DataError, match=rf"x\[{at}, 2\] is {value}; every value must be present"):
                function(x=spoilt, y=y)


GAUSSIAN = "x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)"


@pytest.mark.parametrize("centre", [0, 1e4, 1e7, 1e10])
def test_spreads_keep_their_digits(centre):
    random = np.random.default_rng(0)
    x, c = centre + random.normal(size=(50_000, 3)), random.integers(0, 3, 50_000)
    found = derive.mle(GAUSSIAN).function()(x=x, c=c)
    np.testing.assert_allclose(found["sigma"], [(x[c == k] - centre).std(0) for k in range(3)], rtol=1e-9)


@pytest.mark.parametrize("rows", [21, 15_000])
def test_a_constant_column_has_no_spread(rows):
    x, c = np.random.default_rng(0).normal(size=(rows, 2)), np.arange(rows) % 3
    x[c == 1, 1] = 0.1
    with pytest.raises(DataError, match="c = 1, column 1 of x: no estimate"):
        derive.mle(GAUSSIAN).function()(x=x, c=c)


@pytest.mark.parametrize("value", [-1, 0.5, 2])
def test_sums_do_not_hide_an_impossible_value(value):
    x = 1.0 * (np.random.default_rng(0).random((50_000, 2)) < 0.5)
    x[40_000:40_003:2, 1] = value
    with pytest.raises(DataError, match=r"x\[40000, 1\]"):
        derive.mle("x[i, j] ~ Bernoulli(theta[c[i], j])").function()(x=x, c=np.arange(50_000) % 2)


@pytest.mark.parametrize(("rows", "width"), [(40_000, 24), (300_000, 2), (4000, 50), (800, 150)])
def test_a_rough_hessian_reaches_the_same_point(rows, width):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, width)) + random.normal(size=(rows, 1))
    y = 1.0 * (x[:, 0] - x[:, 1] > random.logistic(size=len(x)))
    found, full = derive.mle(LOGISTIC).function()(x=x, y=y), np.c_[np.ones(len(x)), x]
    p = 1 / (1 + np.exp(-found["b"] - x @ found["w"]))
    assert np.abs(np.linalg.solve(full.T * (p * (1 - p)) @ full, full.T @ (y - p))).max() < 5e-8


@pytest.mark.parametrize("rare", [[0, 256], [1, 2, 3]], ids=["in the part", "not in it"])
def test_a_part_does_not_hide_that_a_rare_column_separates(rare):
    random = np.random.default_rng(0)
    x = np.c_[random.normal(size=40_000), np.zeros(40_000)]
    y = 1.0 * (x[:, 0] > random.logistic(size=len(x)))
    x[rare, 1], y[rare] = 1, 0
    with pytest.raises(NoEstimateError, match="separated"):
        derive.mle(LOGISTIC).function()(x=x, y=y)


def test_a_predictor_whose_exponential_overflows_is_harmless():
    random = np.random.default_rng(0)
    x = random.normal(size=(100, 1))
    y, function = 1.0 * (x[:, 0] > random.logistic(size=100)), derive.mle(LOGISTIC).function()
    found = function(x=np.r_[x, [[5000], [-5000]]], y=np.r_[y, 1, 0])
    assert found["w"] == pytest.approx(function(x=x, y=y)["w"], 1e-7)


@pytest.mark.parametrize("rows", [60, 30_000])
@pytest.mark.parametrize(
    "model",
    [
        LOGISTIC,
        "y[i] ~ Poisson(exp(b + dot(w, x[i])))",
        "y[i] ~ Categorical(softmax(b + dot(w, x[i])))",
        f"{LINE}; w[j] >= 0",
        f"{LINE}; w[j] ~ Laplace(0, 1)",
    ],
)
def test_columns_far_from_zero_give_the_same_slopes(model, rows):
    random, function = np.random.default_rng(0), derive.estimate(model).function()
    x = random.normal(size=(rows, 4))
    y = 1.0 * (x[:, 0] - x[:, 1] > random.logistic(size=rows))
    np.testing.assert_allclose(function(x=x + 1e5, y=y)["w"], function(x=x, y=y)["w"], atol=2e-6)


@pytest.mark.parametrize("noise", [1, 0.1, 1e-3, 1e-6])
@pytest.mark.parametrize("centre", [0, 1e4])
def test_the_spread_of_a_close_fit_keeps_its_digits(noise, centre):
    random = np.random.default_rng(0)
    x, u = random.normal(size=(500, 3)), random.uniform(1, 2, 500)
    y = centre + x.sum(1) + noise * random.normal(size=500)
    found = derive.mle("y[i] ~ Normal(b + dot(w, x[i]), s^2/u[i])").function()(x=x, y=y, u=u)
    [squares] = np.linalg.lstsq(np.c_[np.ones(500), x] * u[:, None] ** 0.5, (y - centre) * u**0.5)[1]
    assert found["s"] == pytest.approx((squares / 500) ** 0.5, 1e-12 + 1e-15 * (1 + centre) / noise, abs=0)


@pytest.mark.parametrize("shape", [(300, 30), (40, 120)])
@pytest.mark.parametrize("shared", [0, 3])
def test_guessed_signs_give_the_lasso(shape, shared):
    random = np.random.default_rng(0)
    x = random.normal(size=shape) + shared * random.normal(size=(shape[0], 1))
    y = x[:, :5].sum(1) + random.normal(size=len(x))
    found = derive.map(f"{LINE}; w[j] ~ Laplace(0, s)").function()(x=x, y=y, s=10 / len(x))
    peer = Lasso(0.1, tol=1e-14, max_iter=10**6).fit(x, y)
    np.testing.assert_allclose(found["w"], peer.coef_, atol=1e-8)
    assert list(found["w"] == 0) == list(peer.coef_ == 0)


@pytest.mark.parametrize(
    "model",
    [
        "y[i] ~ Normal(b + dot(w, x[i]), s^2)",
        "y[i] ~ Bernoulli(sigmoid(dot(w, x[i])))",
        "x[i, j] ~ Normal(mu[y[i], j], sigma[y[i], j]^2)",
        "x[i] ~ Multinomial(p=theta[y[i]])",
    ],
)
def test_narrow_types_give_what_doubles_give(model):
    derivation, random = derive.mle(model), np.random.default_rng(0)
    for rows in (50, 70_000):
        x, y = random.integers(0, 256, (rows, 3)), np.arange(rows) % 2
        for table in (x.astype("uint8"), x > 99, pd.DataFrame(x.astype("float32"))):
            found, wanted = (derivation.fit(x=each, y=y) for each in (table, np.asarray(table, float)))
            assert found.log_likelihood == pytest.approx(wanted.log_likelihood, 1e-13)
            for name, value in wanted.estimates.items():
                np.testing.assert_allclose(found.estimates[name], value, 1e-10)


def test_a_mean_that_bounds_two_arguments_can_be_fitted():
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 1)), random.beta(2, 3, 50)
    fit = derive.mle("y[i] ~ Beta(5*sigmoid(dot(w, x[i])), 5*(1 - sigmoid(dot(w, x[i]))))").fit(x=x, y=y)

    def loss(w):
        return -stats.beta.logpdf(y, 5 / (1 + np.exp(-w * x[:, 0])), 5 / (1 + np.exp(w * x[:, 0]))).sum()

    assert fit.estimates["w"] == pytest.approx([optimize.minimize_scalar(loss, (-1, 1)).x], abs=1e-6)


@pytest.mark.parametrize("law", ["Truncated(Poisson(exp({})), lower=1)", "Bernoulli(1 - exp(-exp({})))"])
def test_rounding_on_a_plateau_is_not_taken_for_a_maximum(law):
    function, least = derive.mle("y[i] ~ " + law.format("b + dot(w, x[i])")).function(), int("Truncated" in law)
    for seed in range(25):
        random = np.random.default_rng(seed)
        x = np.c_[random.normal(size=(60, 2)), np.arange(60) < 3]
        y = np.where(x[:, 2], 0, random.integers(0, 2, 60)) + least
        with pytest.raises(NoEstimateError):
            function(x=x, y=y)
    assert abs(function(x=x, y=y + (np.arange(60) == 0))["w"][2]) < 3
