"""Regressions against statsmodels, scikit-learn and SciPy's optimisers."""

from functools import cache

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, sparse, special, stats
from sklearn import datasets, linear_model

import derive
from derive import DataError, NoEstimateError, SearchError

derived = cache(derive.estimate)
ETA = "b + dot(w, x[i])"
LINE, LOGISTIC = f"y[i] ~ Normal({ETA}, sigma^2)", f"y[i] ~ Bernoulli(sigmoid({ETA}))"
LASSO = f"{LINE}; w[j] ~ Laplace(0, s)"
SOFTMAX = "y[i] ~ Categorical(softmax(b + dot(W, x[i])))"

random = np.random.default_rng(0)
X = random.normal(size=(120, 3))
MEAN = 0.4 + X @ [0.8, 0, -0.5]
REAL, FLIPS = MEAN + random.standard_t(4, 120), 1 * (random.logistic(size=120) < MEAN)
COUNTS, TIMES = random.negative_binomial(2, 2 / (2 + np.exp(MEAN))), random.gamma(3, np.exp(MEAN) / 3)
T, SEEN = random.uniform(1, 3, 120), 1 * (random.random(120) < 0.7)


def coefficients(found):
    return np.append(found["b"], found["w"])


GLMS = [
    (LINE, REAL, sm.families.Gaussian()),
    (LOGISTIC, FLIPS, sm.families.Binomial()),
    (f"let z = {ETA}; y[i] ~ Bernoulli(exp(z)/(1 + exp(z)))", FLIPS, sm.families.Binomial()),
    (f"y[i] ~ Bernoulli(Phi({ETA}))", FLIPS, sm.families.Binomial(sm.families.links.Probit())),
    (f"y[i] ~ Bernoulli(1 - exp(-exp({ETA})))", FLIPS, sm.families.Binomial(sm.families.links.CLogLog())),
    (f"y[i] ~ Poisson(exp({ETA}))", COUNTS, sm.families.Poisson()),
    (f"y[i] ~ Poisson({ETA})", COUNTS + 5, sm.families.Poisson(sm.families.links.Identity())),
    (f"y[i] ~ Gamma(k, scale=exp({ETA})/k)", TIMES * 1e12, sm.families.Gamma(sm.families.links.Log())),
    (f"y[i] ~ Exponential(mean=exp({ETA}))", TIMES, sm.families.Gamma(sm.families.links.Log())),
]


@pytest.mark.filterwarnings("ignore:The Identity link")
@pytest.mark.parametrize("model, y, family", GLMS, ids=[row[0] for row in GLMS])
def test_any_family_and_link_agrees_with_statsmodels(model, y, family):
    fit, peer = derived(model).fit(x=X, y=y), sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-13)
    assert coefficients(fit.estimates) == pytest.approx(peer.params, abs=1e-5)
    means = fit.predict_proba(x=X)[:, 1] if y is FLIPS else fit.predict(x=X)
    assert means == pytest.approx(peer.predict(), rel=1e-4)


def censored(law, y):
    return np.where(SEEN, law.logpdf(y), law.logsf(y))


# model, inputs, the other unknown, and the log-posterior terms for (eta, w, that unknown)
OTHERS = [
    (
        f"y[i] ~ Normal({ETA}, s^2/t[i])",
        {"y": REAL, "t": T},
        "s",
        lambda e, w, s: stats.norm(e, s / T**0.5).logpdf(REAL),
    ),
    (f"y[i] ~ LogNormal({ETA}, s^2)", {"y": TIMES}, "s", lambda e, w, s: stats.lognorm(s, 0, np.exp(e)).logpdf(TIMES)),
    (f"y[i] ~ StudentT(4, {ETA}, s)", {"y": REAL * 1e3}, "s", lambda e, w, s: stats.t.logpdf(REAL * 1e3, 4, e, s)),
    (f"y[i] ~ Laplace({ETA}, s)", {"y": REAL}, "s", lambda e, w, s: stats.laplace.logpdf(REAL, e, s)),
    (
        f"y[i] ~ Weibull(k, exp({ETA}))",
        {"y": TIMES},
        "k",
        lambda e, w, k: stats.weibull_min.logpdf(TIMES, k, 0, np.exp(e)),
    ),
    (
        f"y[i] ~ NegativeBinomial(r, r/(r + exp({ETA})))",
        {"y": COUNTS},
        "r",
        lambda e, w, r: stats.nbinom.logpmf(COUNTS, r, r / (r + np.exp(e))),
    ),
    (
        f"y[i] ~ Censored(Normal({ETA}, s^2), observed=d[i])",
        {"y": REAL, "d": SEEN},
        "s",
        lambda e, w, s: censored(stats.norm(e, s), REAL),
    ),
    (
        f"y[i] ~ Poisson(t[i]*exp({ETA}))",
        {"y": COUNTS, "t": T},
        None,
        lambda e, w: stats.poisson.logpmf(COUNTS, T * np.exp(e)),
    ),
    (
        f"y[i] ~ Binomial(3, sigmoid({ETA}))",
        {"y": COUNTS % 4},
        None,
        lambda e, w: stats.binom.logpmf(COUNTS % 4, 3, special.expit(e)),
    ),
    (
        f"{LOGISTIC}; w[j] ~ Cauchy(0, 0.5)",
        {"y": FLIPS},
        None,
        lambda e, w: np.append(stats.bernoulli.logpmf(FLIPS, special.expit(e)), stats.cauchy.logpdf(w, 0, 0.5)),
    ),
    (
        f"{LINE}; w[j] ~ Normal(m[j], 0.1)",
        {"y": REAL, "m": [1, 2, 3], "sigma": 2},
        None,
        lambda e, w: np.append(stats.norm.logpdf(REAL, e, 2), stats.norm.logpdf(w, [1, 2, 3], 0.1**0.5)),
    ),
    (
        f"{LINE}; w ~ MultivariateNormal(1, S)",
        {"y": REAL, "S": np.eye(3) / 9 + 0.1, "sigma": 2},
        None,
        lambda e, w: np.append(
            stats.norm.logpdf(REAL, e, 2), stats.multivariate_normal.logpdf(w, np.ones(3), np.eye(3) / 9 + 0.1)
        ),
    ),
    (
        f"{LINE}; w[j] ~ Normal(0, 0.1); sigma^2 ~ InverseGamma(3, 2)",
        {"y": REAL},
        "sigma",
        lambda e, w, s: np.r_[
            stats.norm.logpdf(REAL, e, s), stats.norm.logpdf(w, 0, 0.1**0.5), stats.invgamma.logpdf(s * s, 3, 0, 2)
        ],
    ),
    (
        f"{LINE}; w[j] ~ Gamma(3, 2)",
        {"y": REAL, "sigma": 2},
        None,
        lambda e, w: np.append(stats.norm.logpdf(REAL, e, 2), stats.gamma.logpdf(w, 3, 0, 0.5)),
    ),
]


@pytest.mark.parametrize("model, inputs, other, terms", OTHERS, ids=[row[0] for row in OTHERS])
def test_scipy_finds_nothing_higher(model, inputs, other, terms):
    fit = derived(model).fit(x=X, **inputs)
    point = np.append(coefficients(fit.estimates), [fit.estimates[other]] if other else [])

    def depth(at):
        return -terms(at[0] + X @ at[1:4], at[1:4], *at[4:]).sum()

    peer = optimize.minimize(depth, point * 1.01, method="Nelder-Mead", options={"maxfev": 300})
    assert depth(point) <= peer.fun + 1e-8
    if ";" not in model:
        assert fit.log_likelihood == pytest.approx(-depth(point))


def test_standard_errors_agree_with_statsmodels():
    fit, peer = derived(LOGISTIC).fit(x=X, y=FLIPS), sm.Logit(FLIPS, sm.add_constant(X)).fit(disp=0)
    assert coefficients(fit.stderr) == pytest.approx(peer.bse)
    fit, peer = derived(LINE).fit(x=X, y=REAL), sm.OLS(REAL, sm.add_constant(X)).fit()
    assert coefficients(fit.stderr) == pytest.approx(peer.bse * np.sqrt(116 / 120))
    assert fit.stderr["sigma"] == pytest.approx(fit.estimates["sigma"] / np.sqrt(240))


def test_the_strength_is_stated_for_the_loss_as_printed():
    ridge, lasso = derived(f"{LINE}; w[j] ~ Normal(0, tau^2)"), derived(LASSO)
    assert [str(d.loss.strengths["lambda"]) for d in (ridge, lasso)] == ["sigma**2/tau**2", "2*sigma**2/s"]
    assert (ridge.kind, lasso.kind, ridge.loss.name) == ("closed", "numeric", "squared error")


@pytest.mark.parametrize("n, d, strength", [(120, 8, 0.1), (30, 80, 0.05), (30, 80, 0.002), (50, 5, 99)])
def test_lasso_has_the_same_exact_zeros_as_scikit_learn(n, d, strength):
    noise = np.random.default_rng(n).normal(size=(n, d + 2))
    x, y = noise[:, :d] + 2 * noise[:, -1:] + 1e3, noise[:, 0] - noise[:, 1] + noise[:, d]
    found = derived(LASSO).function()(x=x, y=y, sigma=1, s=1 / (strength * n))
    peer = linear_model.LassoLars(strength, max_iter=5000).fit(x, y)
    assert found["w"] == pytest.approx(peer.coef_, abs=1e-6)
    assert ((found["w"] == 0) == (np.abs(peer.coef_) < 1e-12)).all()


def test_elastic_net_bounds_and_sparse_logistic():
    found = derived(f"{LINE}; w[j] ~ pdf(exp(-6*abs(w) - 3*w^2))").function()(x=X, y=REAL, sigma=1)
    assert found["w"] == pytest.approx(linear_model.ElasticNet(0.1, tol=1e-12).fit(X, REAL).coef_)
    found = derived(f"{LINE}; w[j] >= 0").function()(x=X, y=REAL)
    assert found["w"] == pytest.approx(linear_model.LinearRegression(positive=True).fit(X, REAL).coef_)
    found = derived(f"{LOGISTIC}; w[j] ~ Laplace(0, 0.1)").function()(x=sparse.csr_array(X), y=FLIPS)
    peer = linear_model.LogisticRegression(C=0.1, l1_ratio=1, solver="saga", tol=1e-10, max_iter=9999).fit(X, FLIPS)
    assert found["w"] == pytest.approx(peer.coef_[0], abs=1e-6)


def test_softmax_agrees_with_scikit_learn_and_statsmodels():
    x, y = datasets.load_iris(return_X_y=True)
    fit = derived(f"{SOFTMAX}; W[k, j] ~ Normal(0, 2)").fit(x=x, y=np.array(["a", "b", "c"])[y])
    peer = linear_model.LogisticRegression(C=2, solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert fit.estimates["W"] == pytest.approx(peer.coef_, abs=1e-6)
    assert fit.estimates["b"] == pytest.approx(peer.intercept_, abs=1e-6)
    assert fit.predict_proba(x=x) == pytest.approx(peer.predict_proba(x), abs=1e-7)
    assert fit.predict(x=x[[0, -1]]).tolist() == ["a", "c"]
    peer = sm.MNLogit(COUNTS % 3, sm.add_constant(X)).fit(disp=0)
    assert derived(SOFTMAX).fit(x=X, y=COUNTS % 3).log_likelihood == pytest.approx(peer.llf)
    found = derived(f"{SOFTMAX}; W[k, j] ~ Laplace(0, 0.3)").function()(x=X, y=COUNTS % 3)
    peer = linear_model.LogisticRegression(C=0.3, l1_ratio=1, solver="saga", tol=1e-10, max_iter=9999)
    assert found["W"] == pytest.approx(peer.fit(X, COUNTS % 3).coef_, abs=1e-6)


def test_group_intercepts_and_an_offset():
    g = np.arange(120) % 3
    found = derived("y[i] ~ Normal(a[g[i]] + 2*t[i] + dot(w, x[i]), s^2)").function()(x=X, y=REAL, g=g, t=T)
    peer = np.linalg.lstsq(np.c_[np.eye(3)[g], X], REAL - 2 * T)[0]
    assert np.append(found["a"], found["w"]) == pytest.approx(peer)


def test_ill_conditioned_and_exact_fits_keep_their_digits():
    x = np.vander(np.arange(21.0), 6, increasing=True)
    found = derived("y[i] ~ Normal(dot(w, x[i]), sigma^2)").function()(x=x, y=x.sum(1))
    assert found["w"] == pytest.approx(np.ones(6), rel=1e-9) and found["sigma"] < 1e-8
    for model, y in ((LINE, REAL), (LOGISTIC, FLIPS)):
        near, far = (derived(model).function()(x=X + shift, y=y)["w"] for shift in (0, 1e8))
        assert far == pytest.approx(near, abs=1e-6)


def test_a_long_sample_gives_the_exact_answer_too():
    rng = np.random.default_rng(1)
    x = np.c_[rng.normal(size=(60_000, 9)), np.isin(np.arange(60_000), range(1, 40, 3))]  # one rare column
    y = rng.poisson(np.exp(x @ np.linspace(-0.4, 0.4, 10)))
    found = derived(f"y[i] ~ Poisson(exp({ETA}))").function()(x=x, y=y)
    peer = linear_model.PoissonRegressor(alpha=0, solver="newton-cholesky", tol=1e-12).fit(x, y)
    assert found["w"] == pytest.approx(peer.coef_, abs=1e-7)


TWICE, KNOWN = np.c_[X, 2 * X[:, 0]], {"sigma": 1, "s": 1}
FAILURES = [
    (f"y[i] ~ NegativeBinomial(r, r/(r + exp({ETA})))", {"x": X, "y": 1 + FLIPS}, SearchError, "no maximum"),
    (f"y[i] ~ pmf({{-1: 1 - Phi({ETA}), 1: Phi({ETA})}})", {"x": X, "y": FLIPS}, DataError, "y = −1 or"),
    (LINE, {"x": TWICE, "y": REAL}, NoEstimateError, "column 0 of x and column 3 of x are collinear"),
    (LINE, {"x": np.c_[X, T * 0 + 3], "y": REAL}, NoEstimateError, "the intercept and column 3 of x are collinear"),
    (LINE, {"x": X[:3], "y": REAL[:3]}, NoEstimateError, "4 coefficients for only 3 observations"),
    (LASSO, {"x": np.c_[X, X[:, 0]], "y": REAL, **KNOWN}, NoEstimateError, "collinear"),
    (LOGISTIC, {"x": TWICE, "y": FLIPS}, NoEstimateError, "collinear"),
    (LOGISTIC, {"x": X, "y": MEAN > 0}, NoEstimateError, "separated"),
    (LOGISTIC, {"x": np.c_[X, FLIPS * (T > 2.8)], "y": FLIPS}, NoEstimateError, "separated"),
    (f"y[i] ~ Bernoulli(Phi({ETA}))", {"x": X, "y": MEAN > 0}, NoEstimateError, "separated"),
    (f"{LOGISTIC}; w[j] ~ Laplace(0, 0.1)", {"x": X, "y": T > 0}, NoEstimateError, "only one occurs"),
    (SOFTMAX, {"x": X, "y": np.where(MEAN > 1, 2, FLIPS)}, NoEstimateError, "separated"),
    (f"y[i] ~ Poisson(exp({ETA}))", {"x": X, "y": 0 * COUNTS}, NoEstimateError, "all zero"),
    (LOGISTIC, {"x": X, "y": 2 * FLIPS - 1}, DataError, r"y\[\d+\] is -1"),
    (LOGISTIC, {"x": X, "y": FLIPS / 2}, DataError, "whole number"),
    (LINE, {"x": X, "y": REAL[:-1]}, DataError, "x has 120 and y has 119"),
    (LINE, {"x": T, "y": REAL}, DataError, r"x.reshape\(-1, 1\)"),
    (LINE, {"x": X, "y": REAL[:, None]}, DataError, r"y.ravel\(\)"),
    (LINE, {"x": np.where(X > 2, np.nan, X), "y": REAL}, DataError, r"x\[\d+, \d\] is nan"),
    (LINE, {"x": X, "y": REAL, "sigma": 1}, DataError, "sigma is sought"),
    (LASSO, {"x": X, "y": REAL, "sigma": 1, "s": -1}, DataError, "s > 0"),
    (LASSO, {"x": X, "y": REAL}, DataError, "missing sigma and s"),
]


@pytest.mark.parametrize("model, inputs, kind, message", FAILURES, ids=[row[3] for row in FAILURES])
def test_errors_name_the_cause(model, inputs, kind, message):
    with pytest.raises(kind, match=message):
        derived(model).function()(**inputs)


def test_a_batch_lets_the_sound_data_sets_through():
    y = np.array([FLIPS, MEAN > 0])
    with pytest.raises(NoEstimateError, match="data set 1 of the batch"):
        derived(LOGISTIC).function()(x=X, y=y)
    found = derived(LOGISTIC).function(on_error="nan")(x=X, y=y)["w"]
    assert found[0] == pytest.approx(derived(LOGISTIC).function()(x=X, y=FLIPS)["w"]) and np.isnan(found[1]).all()


YEAR = 2001.0 + np.arange(120) % 20
DECADES = (YEAR - 2010) / 10


@pytest.mark.parametrize(
    "model, y",
    [
        (LOGISTIC, FLIPS),
        (f"y[i] ~ Gumbel({ETA}, s)", REAL),
        (f"y[i] ~ Gamma(k, k/exp({ETA}))", TIMES),
        (f"y[i] ~ InverseGaussian(exp({ETA}), k)", TIMES),
        (SOFTMAX, COUNTS % 3),
    ],
)
def test_a_cubic_in_the_calendar_year_is_that_in_decades(model, y):
    raw, tidy = (derived(model).fit(x=t[:, None] ** [1, 2, 3], y=y) for t in (YEAR, DECADES))
    name = "W" if model == SOFTMAX else "w"
    assert raw.log_likelihood == pytest.approx(tidy.log_likelihood, abs=1e-5)
    for part in (lambda fit: fit.estimates[name], lambda fit: fit.stderr[name], lambda fit: fit.interval()[name][1]):
        assert 1000 * part(raw)[..., 2] == pytest.approx(part(tidy)[..., 2], rel=1e-4)
    assert "std. error" in str(raw)


@pytest.mark.parametrize(
    "law, start, terms, room",
    [
        (f"Poisson({ETA})", 1, lambda y, e: special.xlogy(y, np.maximum(e, 1e-300)) - e, lambda e: e),
        (f"Bernoulli(exp({ETA}))", -1, lambda y, e: y * e + special.xlogy(1 - y, abs(np.expm1(e))), lambda e: -e),
    ],
)
def test_a_maximum_on_an_edge_agrees_with_slsqp(law, start, terms, room):
    for rows in np.split(np.arange(120), 4):
        design, y = sm.add_constant(X[rows]), FLIPS[rows]
        fit = derived(f"y[i] ~ {law}").fit(x=X[rows], y=y)
        peer = optimize.minimize(
            lambda w, design=design, y=y: -terms(y, design @ w).sum(),
            [start, 0, 0, 0],
            constraints={"type": "ineq", "fun": lambda w, design=design: room(design @ w)},
            tol=1e-13,
        )
        assert coefficients(fit.estimates) == pytest.approx(peer.x, abs=1e-5)
        least = room(design @ coefficients(fit.estimates)).min()
        assert least >= 0 and (least < 1e-9) == ("edge" in str(fit.withheld))


def test_an_edge_at_zero_is_met_exactly():
    found = derived("y[i] ~ Poisson(dot(w, x[i]))").function()(x=[[1, 0], [0, 1], [1, 1], [0, 0]], y=[3, 0, 1, 0])
    assert found["w"].tolist() == [pytest.approx(2), 0]


@pytest.mark.parametrize("link", ["sigmoid({})", "Phi({})", "1 - exp(-exp({}))"])
def test_no_estimate_is_said_exactly_where_the_classes_are_separated(link):
    function = derived(f"y[i] ~ Bernoulli({link.format(ETA)})").function()
    for rng in map(np.random.default_rng, range(40)):
        x = rng.integers(0, 5, (10, 2))
        y = 1 * (rng.logistic(size=10) < (x - 2) @ [1, -1])
        signed = np.c_[np.ones(10), x] * (2 * y - 1)[:, None]
        if optimize.linprog(-signed.sum(0), -signed, np.zeros(10), bounds=(-1, 1)).fun > -1e-7:
            function(x=x + 2000, y=y)
        else:
            assert pytest.raises(NoEstimateError, function, x=x + 2000, y=y).value.cause == "endless"


def test_errors_have_fields():
    function = derived(f"y[i] ~ Poisson(exp({ETA}))").function()
    for inputs, fields in [
        ({"x": TWICE, "y": COUNTS}, {"cause": "flat", "name": "w", "row": None}),
        ({"x": np.c_[X, T > 2], "y": COUNTS * (T < 2)}, {"cause": "endless", "name": "w", "row": None}),
        ({"x": X, "y": np.where(np.arange(120) == 7, -1, COUNTS)}, {"name": "y", "row": 7}),
    ]:
        assert vars(pytest.raises(DataError, function, **inputs).value).items() >= fields.items()


def test_many_peaks_give_the_highest_or_a_refusal():
    x, w = 3 * X[:8, :2], np.array([2.5, -2])
    with pytest.raises(SearchError, match="different peaks"):
        derived("y[i] ~ Normal(sin(dot(w, x[i])), 0.01)").function()(x=x, y=np.sin(x @ w))
    # Two lines, of which least squares finds neither.
    y = np.where(np.arange(120) < 65, 20 * X[:, 0], 30 - 10 * X[:, 0]) + REAL / 3
    assert derived(f"y[i] ~ Cauchy({ETA}, 1)").function()(x=X[:, :1], y=y)["w"] == pytest.approx([20], abs=0.5)


def test_a_group_of_zero_counts_is_seen_beside_a_square_of_the_year():
    function, g = derived("y[i] ~ Poisson(exp(a[g[i]] + dot(w, x[i])))").function(), np.arange(120) % 3
    with pytest.raises(NoEstimateError, match="a runs off"):
        function(x=np.c_[YEAR, YEAR**2], y=COUNTS * (g > 0), g=g)


def test_entry_at_time_zero():
    entry = np.where(SEEN, 0, TIMES / 3)
    fit = derived(f"y[i] ~ Truncated(Weibull(k, exp({ETA})), lower=e[i])").fit(x=X, y=TIMES, e=entry)

    def depth(at):
        law = stats.weibull_min(at[4], 0, np.exp(at[0] + X @ at[1:4]))
        return (law.logsf(entry) - law.logpdf(TIMES)).sum()

    assert fit.log_likelihood == pytest.approx(-optimize.minimize(depth, [0, 0, 0, 0, 1.5]).fun)
