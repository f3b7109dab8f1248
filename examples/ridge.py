"""A normal prior on the weights is ridge regression, with the strength sigma^2/tau^2."""

import numpy as np
from sklearn.datasets import load_diabetes
from sklearn.linear_model import Ridge

import derive

d = derive.map("y[i] ~ Normal(b + dot(w, x[i]), sigma^2); w[j] ~ Normal(0, tau^2)")
print(d)

x, y = load_diabetes(return_X_y=True)
weights = d.function()(x=x, y=y, sigma=50, tau=100)["w"]
print("Weights:", weights.round(1))
assert np.allclose(weights, Ridge(alpha=50**2 / 100**2).fit(x, y).coef_)
