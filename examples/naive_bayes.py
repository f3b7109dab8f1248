"""Gaussian naive Bayes: the likelihood splits into one scalar problem for each class and column."""

import numpy as np
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

import derive

d = derive.mle("c[i] ~ Categorical(pi); x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)")
print(d)

iris = load_iris()
x, species = iris.data, iris.target_names[iris.target]
fit = d.fit(x=x, c=species)
print("A flower of 6.0, 2.9, 4.8 and 1.6 cm is", fit.predict(x=[[6.0, 2.9, 4.8, 1.6]])[0])
assert np.allclose(fit.predict_proba(x=x), GaussianNB(var_smoothing=0).fit(x, species).predict_proba(x))
