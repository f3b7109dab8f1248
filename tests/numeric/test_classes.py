"""Counts, multivariate normals, groups and the classifiers made of them, against scikit-learn and SciPy."""

from functools import cache

import numpy as np
import pytest
from scipy import optimize, sparse, stats
from sklearn import datasets, naive_bayes
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import derive
from derive import DataError, NoEstimateError

derived = cache(derive.estimate)
CLASS = "c[i] ~ Categorical(pi); "
WORDS = CLASS + "x[i] ~ Multinomial(p=theta[c[i]])"
ATTRIBUTES = CLASS + "x[i, j] ~ Categorical(theta[c[i], j])"
GAUSSIAN = CLASS + "x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)"
BINARY = CLASS + "x[i, j] ~ Bernoulli(theta[c[i], j]); theta[k, j] ~ Beta(2, 2)"
SHARED = CLASS + "x[i] ~ MultivariateNormal(mu[c[i]], Sigma)"
DIE, NORMAL = "x[i] ~ Categorical(theta); theta ~ Dirichlet(alpha)", "x[i] ~ MultivariateNormal(mu, Sigma)"
IRIS, SPECIES = datasets.load_iris(return_X_y=True)
PIXELS, DIGITS = (each[:300] for each in datasets.load_digits(return_X_y=True))
LEVELS = np.column_stack([np.unique(column.round(), return_inverse=True)[1] for column in IRIS.T])

CLASSIFIERS = [
    (f"{WORDS}; theta[k] ~ Dirichlet(2)", PIXELS, DIGITS, naive_bayes.MultinomialNB()),
    (f"{WORDS}; theta[k] ~ Dirichlet(2)", sparse.coo_matrix(PIXELS), DIGITS, naive_bayes.MultinomialNB()),
    (f"{ATTRIBUTES}; theta[k, j] ~ Dirichlet(2)", LEVELS, SPECIES, naive_bayes.CategoricalNB()),
    (BINARY, PIXELS > 8, DIGITS, naive_bayes.BernoulliNB()),
    (BINARY, sparse.csc_array(PIXELS > 8), DIGITS, naive_bayes.BernoulliNB()),
    (GAUSSIAN, IRIS[20:], np.array(["a", "b", "c"])[SPECIES[20:]], naive_bayes.GaussianNB(var_smoothing=0)),
    (SHARED, IRIS[20:], SPECIES[20:], LinearDiscriminantAnalysis(solver="lsqr")),
    (SHARED.replace("Categorical", "Bernoulli"), IRIS[20:], SPECIES[20:] % 2, LinearDiscriminantAnalysis("lsqr")),
]


@pytest.mark.parametrize("model, x, c, peer", CLASSIFIERS, ids=[type(row[3]).__name__ for row in CLASSIFIERS])
def test_classifiers_agree_with_scikit_learn(model, x, c, peer):
    fit, peer = derived(model).fit(labels="seen", x=x, c=c), peer.fit(x, c)
    assert fit.predict_proba(x=x) == pytest.approx(peer.predict_proba(x), abs=1e-9)
    assert (fit.predict(x=x) == peer.predict(x)).all()


@pytest.mark.parametrize("model", [f"{WORDS}; theta[k] ~ Dirichlet(2)", BINARY])
def test_a_sparse_matrix_too_large_to_be_dense(model):
    size = 200_000
    x, c = sparse.eye_array(size, format="csr"), np.arange(size) % 2
    assert (derived(model).fit(x=x, c=c).predict(x=x) == c).all()


def test_an_unsmoothed_zero_rules_a_class_out():
    fit = derived(WORDS).fit(x=[[2, 1, 0, 0], [0, 1, 3, 0]], c=["ham", "spam"])
    assert fit.predict_proba(x=[[0, 99_999, 1, 0]]).tolist() == [[0, 1]]
    with pytest.raises(DataError, match="zero in every class"):
        fit.predict(x=[[1, 0, 1, 0]])


def test_labels_set_the_categories():
    assert derived(DIE).function({"x": [3, 1, 2]})(x=[1, 1, 3], alpha=2)["theta"] == pytest.approx(
        [3 / 6, 1 / 6, 2 / 6]
    )
    assert derived(DIE).function("seen")(x=["b", "a", "b"], alpha=[4, 1])["theta"] == pytest.approx([4 / 6, 2 / 6])
    with pytest.raises(DataError, match="labels='seen'"):
        derived(DIE).function()(x=[1, 2], alpha=2)
    with pytest.raises(NoEstimateError, match="grows without bound"):
        derived(DIE).function({"x": [1, 2]})(x=[1], alpha=0.5)


def test_log_likelihoods_agree_with_scipy():
    fit = derived("x ~ Multinomial(N, p)").fit(x=[3, 0, 5])
    assert fit.log_likelihood == pytest.approx(stats.multinomial.logpmf([3, 0, 5], 8, [3 / 8, 0, 5 / 8]))
    peer = stats.multivariate_normal(*stats.multivariate_normal.fit(IRIS))
    assert derived(NORMAL).fit(x=IRIS).log_likelihood == pytest.approx(peer.logpdf(IRIS).sum())


def is_highest(height, point):
    peer = optimize.minimize(lambda at: -height(at), point * 1.02, method="Nelder-Mead", options={"maxfev": 300})
    return height(point) >= -peer.fun - 1e-9


def test_dirichlet_data_and_a_prior_on_the_mean():
    shares = IRIS / IRIS.sum(1, keepdims=True)
    alpha = derived("x[i] ~ Dirichlet(alpha)").function()(x=shares)["alpha"]
    assert is_highest(lambda at: stats.dirichlet.logpdf(shares.T, at).sum(), alpha)
    noise, prior, density = np.cov(IRIS.T), np.eye(4) / 50 + 0.01, stats.multivariate_normal.logpdf
    function = derived(f"{NORMAL}; mu ~ MultivariateNormal(m, S)").function()
    mu = function(x=IRIS[:9], Sigma=noise, m=[1, 2, 3, 4], S=prior)["mu"]
    assert is_highest(lambda at: density(IRIS[:9], at, noise).sum() + density(at, [1, 2, 3, 4], prior), mu)


Y, G = IRIS[30:, 0], SPECIES[30:]
GROUPED = [
    ("Normal(a[g[i]], b^2)", lambda a, b: stats.norm.logpdf(Y, a[G], b)),
    ("Normal(b, a[g[i]]^2)", lambda a, b: stats.norm.logpdf(Y, b, a[G])),
    ("Laplace(a[g[i]], b)", lambda a, b: stats.laplace.logpdf(Y, a[G], b)),
    ("Gamma(b, rate=a[g[i]])", lambda a, b: stats.gamma.logpdf(Y, b, 0, 1 / a[G])),
    ("Weibull(a[g[i]], b[g[i]])", lambda a, b: stats.weibull_min.logpdf(Y, a[G], 0, b[G])),
    ("Uniform(a[g[i]], b)", lambda a, b: stats.uniform.logpdf(Y, a[G] - 1e-13, b - a[G] + 2e-13)),
]


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("law, terms", GROUPED, ids=[row[0] for row in GROUPED])
def test_any_family_by_group(law, terms):
    fit = derived(f"y[i] ~ {law}").fit(y=Y, g=G)
    point = np.append(fit.estimates["a"], fit.estimates["b"])
    assert is_highest(lambda at: terms(at[:3], at[3:]).sum(), point)
    assert fit.log_likelihood == pytest.approx(terms(point[:3], point[3:]).sum())


def test_groups_with_a_prior_known_values_and_single_members():
    function = derived("y[i] ~ Normal(mu[g[i]], s[g[i]]^2); mu[k] ~ Normal(m[k], 1)").function()
    found = function(y=[1, 2, 4, 6], g=["b", "a", "c", "c"], s=[1, 2, 1], m=[0, 5, 2])
    assert found["mu"] == pytest.approx([1, 4.2, 4])
    fit = derived("y[i] ~ Normal(a[g[i]], b^2)").fit(y=Y, g=G)
    assert fit.stderr["a"] == pytest.approx(fit.estimates["b"] / np.sqrt(np.bincount(G)))
    assert fit.predict(g=[2, 0]) == pytest.approx([Y[G == 2].mean(), Y[G == 0].mean()])


def test_effects_that_cannot_be_told_apart_have_no_estimate():
    assert derive.mle("y[i] ~ Normal(a[g[i]] + b[h[i]], 1)").kind == "none"


FOUR = {"c": [0, 1, 2, 3]}
FAILURES = [
    ("y[i] ~ Normal(a[g[i]] + b*t[i], s^2)", None, {"y": Y, "g": G, "t": 2.0 * G}, "and t are collinear"),
    (NORMAL, None, {"x": np.c_[IRIS, IRIS.sum(1)]}, "singular, since the columns of x are collinear"),
    (NORMAL, None, {"x": np.c_[IRIS, [0.1] * 150]}, "singular, since column 4 of x does not vary"),
    (NORMAL, None, {"x": IRIS[:4]}, "only 4 observations in 4 dimensions"),
    (f"{NORMAL}; known Sigma", None, {"x": IRIS, "Sigma": np.eye(3)}, r"need shape \(4, 4\)"),
    (f"{NORMAL}; known Sigma", None, {"x": IRIS, "Sigma": np.ones((4, 4))}, "positive definite"),
    (SHARED, FOUR, {"x": IRIS, "c": SPECIES}, "c = 3 is empty"),
    (GAUSSIAN, FOUR, {"x": IRIS, "c": SPECIES}, "c = 3 is empty"),
    (WORDS, FOUR, {"x": LEVELS, "c": SPECIES}, "c = 3 is empty"),
    (GAUSSIAN, None, {"x": np.c_[IRIS, SPECIES], "c": SPECIES}, "the group with c = 0, column 4 of x"),
    (BINARY, None, {"x": [[0, 1], [1, 2]], "c": [0, 1]}, r"x\[1, 1\] is 2"),
    (BINARY, None, {"x": sparse.csr_array([[0, 1], [1, 2]]), "c": [0, 1]}, r"x\[1, 1\] is 2"),
    (WORDS, None, {"x": sparse.csr_array([[0, 1], [0.5, 2]]), "c": [0, 1]}, r"x\[1, 0\] is 0.5"),
    (WORDS, None, {"x": [[1, 2], [3, 4]], "c": ["a", None]}, r"c\[1\] is missing"),
    (WORDS, None, {"x": [[1, 2], [3, 4]], "c": ["a", float("nan")]}, r"c\[1\] is missing"),
    (WORDS, {"c": ["a"]}, {"x": [[1, 2], [3, 4]], "c": ["a", "b"]}, "label 'b'"),
    ("x ~ Multinomial(N, p)", None, {"x": [1, 2], "N": 4}, "add up to 3"),
    ("x[i] ~ Dirichlet(alpha)", None, {"x": [[0.3, 0.7]] * 3}, "all equal"),
]


@pytest.mark.parametrize("model, labels, inputs, message", FAILURES, ids=[row[3] for row in FAILURES])
def test_errors_name_the_cause(model, labels, inputs, message):
    with pytest.raises(DataError, match=message):
        derived(model).function(labels)(**inputs)
