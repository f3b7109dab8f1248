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
