"""The quick routes refuse what the plain ones refuse, and agree with them."""

import numpy as np
import pytest

import derive
from derive.errors import DataError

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


def test_a_rough_hessian_reaches_the_same_point():
    random = np.random.default_rng(0)
    x = random.normal(size=(40_000, 24)) + random.normal(size=(40_000, 1))
    y = 1.0 * (x[:, 0] - x[:, 1] > random.logistic(size=len(x)))
    found, full = derive.mle(LOGISTIC).function()(x=x, y=y), np.c_[np.ones(len(x)), x]
    p = 1 / (1 + np.exp(-found["b"] - x @ found["w"]))
    assert np.abs(np.linalg.solve(full.T * (p * (1 - p)) @ full, full.T @ (y - p))).max() < 5e-8
