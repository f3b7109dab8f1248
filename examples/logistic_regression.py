"""The Bernoulli likelihood is cross-entropy, and a Laplace prior sets weights to exactly zero."""

import numpy as np
from sklearn.datasets import load_breast_cancer

import derive

d = derive.map("y[i] ~ Bernoulli(sigmoid(b + dot(w, x[i]))); w[j] ~ Laplace(0, s)")
print(d)

x, y = load_breast_cancer(return_X_y=True)
x = (x - x[::2].mean(0)) / x[::2].std(0)
fit = d.fit(x=x[::2], y=y[::2], s=0.3)
print(f"{np.count_nonzero(fit.estimates['w'])} of {x.shape[1]} weights are not zero.")
print(f"Accuracy on the other half of the data: {np.mean(fit.predict(x=x[1::2]) == y[1::2]):.1%}")
