"""Statistics in place of the data of a model with arrays give what the data give."""

from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose

import derive
from derive import DataError, NoEstimateError, SearchError
from derive.derivation import Derivation
from derive.notes.example import Example

derived = cache(derive.estimate)
CLASS = "c[i] ~ Categorical(pi); "
DIE = "x[i] ~ Categorical(theta)"
NORMAL = "x[i] ~ MultivariateNormal(mu, Sigma)"
GROUPS = "x[i] ~ Normal(mu[g[i]], sigma^2)"
PLANE = "y[i] ~ Normal(dot(w, x[i]), sigma^2)"
LINE = "y[i] ~ Normal(b + dot(w, x[i]), sigma^2)"
NAMED = "y[i] ~ Normal(a + b*t[i] + c*u[i] + d*v[i] + e*z[i], sigma^2)"
RIDGE = "; w[j] ~ Normal(0, tau^2); known sigma"
# What the statistics settle besides the estimates: e for the errors and intervals, and l for the log-likelihood.
MODELS = [
    (DIE, "el"),
    (f"{DIE}; theta ~ Dirichlet(alpha)", "el"),
    (f"{DIE}; y[j] ~ Categorical(theta)", "el"),
    (CLASS + "x[i] ~ Multinomial(p=theta[c[i]]); theta[k] ~ Dirichlet(2)", "e"),
    (CLASS + "x[i, j] ~ Categorical(theta[c[i], j])", "el"),
    (CLASS + "x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)", "el"),
    (CLASS + "x[i, j] ~ Bernoulli(theta[c[i], j])", "el"),
    (CLASS + "x[i] ~ MultivariateNormal(mu[c[i]], Sigma)", "el"),
    ("x[i] ~ MultivariateNormal(mu[c[i]], Sigma[c[i]])", "el"),
    (NORMAL, "el"),
    (f"{NORMAL}; known mu", "el"),
    (f"{NORMAL}; known Sigma; mu ~ MultivariateNormal(m, L)", "e"),
    (f"{NORMAL}; mu ~ MultivariateNormal(m, Sigma/kappa); Sigma ~ InverseWishart(nu, Psi)", ""),
    ("x[i] ~ MultivariateNormal(mu, sigma^2*I)", ""),
    (GROUPS, "el"),
    (f"{GROUPS}; mu[k] ~ Normal(m[k], tau^2); known sigma", "e"),
    ("x[i] ~ Normal(mu[g[i]], sigma[g[i]]^2)", "el"),
    ("x[i] ~ Poisson(rate[g[i]]*t[i])", "e"),
    ("x[i] ~ Exponential(rate[g[i], h[i]])", "el"),
    ("y[i] ~ Normal(a[g[i]] + b[g[i]]*x[i], sigma^2)", "l"),
    (PLANE, "el"),
    (LINE, "el"),
    (PLANE + RIDGE, "el"),
    (LINE + RIDGE, "el"),
    (f"{LINE}; w[j] ~ Laplace(0, s); known sigma", "l"),
    ("y[i] ~ Normal(dot(w, x[i]), sigma^2/v[i])", "e"),
    ("y[i] ~ Normal(a[g[i]] + b*x[i], sigma^2)", "el"),
    (NAMED, "el"),
]


def assert_same(found, wanted):
    assert list(found) == list(wanted)
    for name in wanted:
        assert_allclose(found[name], wanted[name], rtol=1e-4, atol=1e-9, err_msg=name)


@pytest.mark.parametrize("model, settled", MODELS, ids=[row[0] for row in MODELS])
def test_statistics_with_the_values_of_their_definitions(model, settled):
    d = derived(model)
    work = d.blocks[0].work
    data = {name: work.sample.arrays[name] for name in d.model.inputs}
    definitions = {name: each for block in d.blocks for name, each in block.statistics.items()}
    taken = {name: work.points.of(each) for name, each in definitions.items() if name in d.function().statistics}
    given = taken | {name: data[name] for name, each in d.model.inputs.items() if not each.sample}
    given |= {size.name: work.points.of(size) for size in d.model.sizes.values()}
    fit, whole = d.fit(**given), d.fit(labels="seen" if d.model.label_axes else None, **data)
    assert_same(d.function()(**given), whole.estimates)
    assert fit.n == whole.n and str(fit)
    if "l" in settled:
        assert fit.log_likelihood == pytest.approx(whole.log_likelihood)
    else:
        assert np.isnan(fit.log_likelihood)
    if "e" in settled:
        assert_same(fit.stderr, whole.stderr)
        assert_same(fit.interval(), whole.interval())


def test_what_is_not_needed_may_be_left_out():
    assert list(derived(DIE).function()(N=[1, 3])["theta"]) == [0.25, 0.75]
    ridge = derived(PLANE + RIDGE).fit(XtX=[[3, 0], [0, 1]], Xty=[8, 4], sigma=1, tau=1)
    assert ridge.estimates["w"] == pytest.approx([2, 2]) and ridge.n is None
    assert ridge.predict(x=[[1, 1]]) == pytest.approx([4])


def test_groups_go_by_the_labels_that_are_listed():
    given = {"N": [2, 3], "x_bar": [1, 5], "sum_residual_sq": 5}
    fit = derived(GROUPS).fit(labels={"g": ["a", "b"]}, **given)
    assert list(fit.predict(g=["b", "a"])) == [5, 1] and "mu[b]" in str(fit)
    with pytest.raises(DataError, match="sorted"):
        derived(GROUPS).fit(labels={"g": ["b", "a"]}, **given)
    with pytest.raises(DataError, match="there are 3 labels of g"):
        derived(GROUPS).fit(labels={"g": ["a", "b", "c"]}, **given)


EYE, ONES = np.eye(2), np.ones((2, 2))


@pytest.mark.parametrize(
    "model, inputs, kind, message",
    [
        (DIE, {"N": [1, -1]}, DataError, r"N\[1\] is -1"),
        (DIE, {"N": [1, 2], "n": 4}, DataError, "N makes n 3, but it is 4"),
        (DIE, {"N": [1, np.nan]}, DataError, "finite"),
        (DIE, {"n": 4}, DataError, "missing N; in place of the data, give N ="),
        (DIE, {"N": [1, 2], "x": [0, 1]}, DataError, "not both"),
        (NORMAL, {"x_bar": [0, 0], "S": EYE}, DataError, "missing n"),
        (NORMAL, {"x_bar": [0, 0], "S": EYE, "n": 4.5}, DataError, "whole number"),
        (NORMAL, {"x_bar": [0, 0], "S": EYE, "n": 2}, DataError, "degrees of freedom"),
        (NORMAL, {"x_bar": [0, 0, 0], "S": EYE, "n": 9}, DataError, "has shape"),
        (NORMAL, {"x_bar": [0, 0], "S": [[1, 2], [2, 1]], "n": 9}, DataError, "negative eigenvalue"),
        (NORMAL, {"x_bar": [0, 0], "S": ONES, "n": 9}, NoEstimateError, "singular"),
        ("x[i] ~ MultivariateNormal(mu, s^2*I)", {"x_bar": [0, 0], "Q": -1, "n": 9}, DataError, "sum of squares"),
        ("x[i] ~ MultivariateNormal(mu, s^2*I)", {"x_bar": [0, 0], "Q": 0, "n": 9}, NoEstimateError, "edge"),
        (GROUPS, {"N": [2, 0], "x_bar": [1, 0], "sum_residual_sq": 1}, NoEstimateError, "g = 1 is empty"),
        (GROUPS, {"N": [2, 2], "x_bar": [1, 0], "sum_residual_sq": -1}, DataError, "sum_residual_sq"),
        ("x[i] ~ Poisson(rate[g[i]])", {"N": [2, 2], "x_bar": [1, -1]}, DataError, "the group with g = 1"),
        (PLANE, {"XtX": EYE, "Xty": [1, 1], "n": 9}, DataError, "missing yty"),
        (PLANE, {"XtX": EYE, "Xty": [1, 1], "yty": 1, "n": 9}, DataError, "less than the 2"),
        (PLANE, {"XtX": EYE, "Xty": [1, 1], "yty": 2, "n": 9}, SearchError, "exact"),
        (PLANE, {"XtX": EYE, "Xty": [1, 1], "yty": 3, "n": 1}, DataError, "cannot span"),
        (PLANE, {"XtX": ONES, "Xty": [1, 1], "yty": 3, "n": 9}, NoEstimateError, "collinear"),
        (PLANE, {"XtX": ONES, "Xty": [1, 2], "yty": 9, "n": 9}, DataError, "no combination"),
        (PLANE + RIDGE, {"XtX": EYE, "Xty": [1, 1], "sigma": 1}, DataError, "missing tau"),
        (PLANE + RIDGE, {"XtX": EYE, "Xty": [1, 1], "sigma": 1, "tau": 0}, DataError, "tau is 0"),
        (NAMED, {"XtX": EYE, "Xty": [1, 1], "yty": 3, "n": 9}, DataError, "needs 5"),
    ],
)
def test_impossible_and_missing_statistics(model, inputs, kind, message):
    with pytest.raises(kind, match=message):
        derived(model).function()(**inputs)


def test_named_coefficients_also_take_the_statistics_of_solving_for_one_at_a_time():
    random, function = np.random.default_rng(0), derived(NAMED).function()
    data = {name: random.normal(size=12) for name in "tuvzy"}
    example = Example(Derivation([derived(NAMED).scalar]), data)
    assert_same(function(**example.worked[0].statistics_for(derived(NAMED).scalar)), function(**data))


def test_each_sample_keeps_its_own_size():
    model = "x[i] ~ MultivariateNormal(mu, s^2*I); y[j] ~ MultivariateNormal(nu, s^2*I); known s"
    fit = derived(model).fit(x_bar=[0, 1], y_bar=[2, 3], n=4, m=25, s=1)
    assert fit.n == 29
    assert_same(fit.stderr, {"mu": [0.5, 0.5], "nu": [0.2, 0.2]})
