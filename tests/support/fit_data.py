"""Small data sets and models for the tests of fits."""

from functools import cache

import numpy as np
import pandas as pd
from scipy import stats

import derive

derived = cache(derive.estimate)
DROP = stats.chi2.ppf(0.95, 1) / 2
X = np.array([1.2, 0.7, 3.1, 2.2, 5.4, 0.3, 1.9, 2.8])
RANDOM = np.random.default_rng(3)
TABLE = RANDOM.normal(size=(40, 2))
RESPONSE = TABLE @ [1, -1] + RANDOM.normal(size=40)
FULL = np.c_[np.ones(40), TABLE]
FRAME = pd.DataFrame({"age": TABLE[:, 0], "dose": TABLE[:, 1], "kind": np.where(RESPONSE > 0, "well", "ill")})
NORMAL = "x[i] ~ Normal(mu, sigma^2)"
LINE = "y[i] ~ Normal(b + dot(w, x[i]), sigma^2)"
BAYES = "c[i] ~ Categorical(pi); x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)"
