import numpy as np
import pytest
import statsmodels.api as sm
from case_files import cases_in
from fit_data import DROP, FULL, LINE, NORMAL, RESPONSE, TABLE, X, derived
from pytest import approx
from scipy import stats

import derive

CASES = cases_in("textbook_models")


@pytest.mark.parametrize("shift", [0, 1e9])
def test_the_normal_in_the_users_own_symbol(shift):
    x, n = X + shift, len(X)
    fit, sd = derived(NORMAL).fit(x=x), x.std()
    assert fit.stderr == approx({"mu": sd / np.sqrt(n), "sigma": sd / np.sqrt(2 * n)}, rel=1e-5)
    assert (fit.n, fit.log_likelihood) == (n, approx(stats.norm.logpdf(x, x.mean(), sd).sum()))
    reach = sd * np.sqrt(np.expm1(2 * DROP / n))
    assert np.subtract(fit.interval()["mu"], x.mean()) == approx([-reach, reach], rel=1e-5)
    for end in fit.interval()["sigma"]:
        assert stats.norm.logpdf(x, x.mean(), end).sum() == approx(fit.log_likelihood - DROP)


@pytest.mark.parametrize(
    ("law", "family"),
    [("Bernoulli(sigmoid(a + b*x[i]))", sm.families.Binomial()), ("Poisson(exp(a + b*x[i]))", sm.families.Poisson())],
)
def test_regressions_agree_with_statsmodels(law, family):
    y = np.array([0, 1, 1, 0, 1, 0, 0, 1])
    fit, peer = derived(f"y[i] ~ {law}").fit(x=X, y=y), sm.GLM(y, sm.add_constant(X), family).fit(tol=1e-13)
    assert list(fit.stderr.values()) == approx(peer.bse, rel=1e-5)
    assert fit.log_likelihood == approx(peer.llf)
    for end in fit.interval()["b"]:
        assert sm.GLM(y, np.ones(len(y)), family, offset=end * X).fit().llf == approx(peer.llf - DROP)
    mean = fit.predict(x=[0, 4]) if "Poisson" in law else fit.predict_proba(x=[0, 4])[:, 1]
    assert mean == approx(peer.predict([[1, 0], [1, 4]]))


def test_on_an_edge_the_error_is_withheld_and_the_interval_stays_inside():
    fit = derived("x[i] ~ Bernoulli(p)").fit(x=[1, 1, 1])
    assert np.isnan(fit.stderr["p"]) and "edge" in fit.withheld
    assert fit.interval()["p"] == (approx(np.exp(-DROP / 3)), 1)


def test_an_edge_of_the_support_gets_its_exact_coverage():
    fit = derived("x[i] ~ Uniform(0, theta)").fit(x=X)
    assert np.isnan(fit.stderr["theta"]) and "support" in fit.withheld
    assert fit.interval(0.9)["theta"] == (X.max(), approx(X.max() * 0.1 ** (-1 / len(X))))


def test_the_interval_of_a_direction_runs_over_the_seam():
    near, across = (derived("x[i] ~ VonMises(m, k)").fit(x=X / 5 + turn).interval()["m"] for turn in (0, 2.6))
    assert across == approx(np.add(near, 2.6)) and across[1] > np.pi


def test_a_covariate_far_from_zero():
    line, y = derived("y[i] ~ Normal(a + b*t[i], sigma^2)"), X[::-1]
    assert line.fit(t=X + 2e5, y=y).interval()["b"] == approx(line.fit(t=X, y=y).interval()["b"], rel=1e-4)


@pytest.mark.parametrize("count", [9, 5000])
def test_a_profile_with_kinks(count):
    x = np.random.default_rng(1).laplace(3, 2, count)
    fit = derived("x[i] ~ Laplace(mu, b)").fit(x=x)
    for end in fit.interval()["mu"]:
        profile = stats.laplace.logpdf(x, end, np.abs(x - end).mean()).sum()
        assert fit.log_likelihood - profile == approx(DROP, abs=1e-5 if count < 100 else 1e-2)


def test_an_interval_may_be_unbounded_or_of_whole_numbers():
    assert derived("x[i] ~ NegativeBinomial(r, p)").fit(x=[0, 2, 5, 1, 3, 6, 2]).interval()["r"][1] == np.inf
    logs = stats.binom.logpmf(7, sizes := np.arange(7, 200), 0.3)
    inside = sizes[logs >= logs.max() - DROP]
    fit = derived("k ~ Binomial(N, p); known p; estimate N").fit(k=7, p=0.3)
    assert fit.interval()["N"] == (inside[0], inside[-1])


@pytest.mark.parametrize(
    ("model", "inputs", "posterior"),
    [
        ("x[i] ~ Bernoulli(t); t ~ Beta(2, 3)", {"x": [1, 0, 1]}, stats.beta(4, 4)),
        ("x[i] ~ Bernoulli(t); t ~ Beta(1, 1)", {"alpha_1": 3, "alpha_0": 0}, stats.beta(4, 1)),
        ("x[i] ~ Poisson(t); t ~ Gamma(2, rate=1)", {"x": [10**6, 10**6]}, stats.gamma(2e6 + 2, scale=1 / 3)),
        ("x[i] ~ Uniform(0, t); t ~ Pareto(1, 2)", {"x": X}, stats.pareto(10, scale=5.4)),
        ("x ~ Cauchy(t, 1); t ~ pdf(1)", {"x": 3}, stats.cauchy(3)),
    ],
)
def test_under_map_intervals_come_from_the_posterior(model, inputs, posterior):
    intervals = derived(model).fit(**inputs).interval(0.9)
    assert posterior.cdf(intervals["t"]) == approx([0.05, 0.95], abs=2e-5)
    assert "posterior" in intervals.method


@pytest.mark.parametrize(
    ("prior", "freedom"), [("sigma^2 ~ pdf(1/sigma^2, sigma^2 > 0)", 7), ("sigma ~ pdf(1, sigma > 0)", 6)]
)
def test_a_posterior_in_two_unknowns_follows_the_quantity_that_has_the_prior(prior, freedom):
    intervals, squares = derived(f"{NORMAL}; mu ~ pdf(1); {prior}").fit(x=X).interval(), len(X) * X.var()
    scale = np.sqrt(squares / freedom / len(X))
    assert stats.t.cdf(intervals["mu"], freedom, X.mean(), scale) == approx([0.025, 0.975], abs=2e-4)
    assert stats.chi2.sf(squares / np.square(intervals["sigma"]), freedom) == approx([0.025, 0.975], abs=2e-4)


def test_an_improper_posterior_gives_no_interval():
    intervals = derived(f"{NORMAL}; mu ~ pdf(1); sigma ~ pdf(1, sigma > 0)").fit(x=[1, 2]).interval()
    assert np.isnan(intervals["sigma"]).all() and "posterior" in intervals.withheld


@pytest.mark.parametrize("case", [case for case in CASES if case.get("trials")][::2], ids=lambda case: case["id"])
def test_every_kind_of_model_gets_an_interval(case):
    fit = getattr(derive, case["method"])(case["model"]).fit(**case["trials"][0]["inputs"])
    wide, narrow = fit.interval(0.99), fit.interval(0.8)
    for name, estimate in fit.estimates.items():
        assert wide[name][0] <= narrow[name][0] < narrow[name][1] <= wide[name][1]
        assert case["method"] == "map" or narrow[name][0] <= estimate <= narrow[name][1]
        assert fit.stderr[name] > 0 or fit.withheld
    assert np.isfinite(fit.log_likelihood)


def test_least_squares_profiles_over_sigma():
    fit, peer = derive.mle(LINE).fit(x=TABLE, y=RESPONSE), sm.OLS(RESPONSE, FULL).fit()
    assert fit.stderr["w"] == approx(peer.bse[1:] * np.sqrt(37 / 40))
    intervals = fit.interval()
    for end in intervals["w"]:
        assert sm.OLS(RESPONSE - end[1] * TABLE[:, 1], FULL[:, :2]).fit().llf == approx(peer.llf - DROP)
    for end in intervals["sigma"]:
        assert stats.norm.logpdf(peer.resid, 0, end).sum() == approx(peer.llf - DROP)
    assert intervals.method == "profile likelihood"


def test_logistic_regression_and_its_odds_ratios():
    y, family = 1 * (RESPONSE > 0), sm.families.Binomial()
    fit = derive.mle("y[i] ~ Bernoulli(sigmoid(b + dot(w, x[i]))); report odds = exp(w)").fit(x=TABLE, y=y)
    peer, intervals = sm.GLM(y, FULL, family).fit(tol=1e-13), fit.interval()
    assert (fit.stderr["w"], fit.log_likelihood) == (approx(peer.bse[1:], rel=1e-5), approx(peer.llf))
    for end in intervals["w"]:
        assert sm.GLM(y, FULL[:, :2], family, offset=end[1] * TABLE[:, 1]).fit().llf == approx(peer.llf - DROP)
    np.testing.assert_allclose(intervals["odds"], np.exp(intervals["w"]))
    assert fit.predict_proba(x=TABLE)[:, 1] == approx(peer.predict())


def test_ridge_has_its_exact_posterior():
    fit = derive.map("y[i] ~ Normal(dot(w, x[i]), 4); w[j] ~ Normal(0, 1)").fit(x=TABLE, y=RESPONSE)
    spread = np.linalg.inv(TABLE.T @ TABLE / 4 + np.eye(2))
    posterior = stats.norm(spread @ TABLE.T @ RESPONSE / 4, np.sqrt(spread.diagonal()))
    np.testing.assert_allclose(fit.interval(0.9)["w"], posterior.interval(0.9))
    assert fit.interval().method == "posterior, with equal tails"


def test_group_means_with_a_shared_spread():
    groups = np.array(list("aaaabbbccc"))
    intervals = derive.mle("y[i] ~ Normal(mu[g[i]], sigma^2)").fit(g=groups, y=RESPONSE[:10]).interval()
    columns = 1.0 * (groups[:, None] == list("abc"))
    peer = sm.OLS(RESPONSE[:10], columns).fit()
    for end in intervals["mu"]:
        assert sm.OLS(RESPONSE[:10] - end[2] * columns[:, 2], columns[:, :2]).fit().llf == approx(peer.llf - DROP)
    for end in intervals["sigma"]:
        assert stats.norm.logpdf(peer.resid, 0, end).sum() == approx(peer.llf - DROP)


def test_shares():
    x, labels = list("aaabbc"), {"x": list("abcd")}
    low, high = derive.mle("x[i] ~ Categorical(p)").fit(x=x, labels=labels).interval()["p"]
    for end in (low[1], high[1]):
        assert stats.binom.logpmf(2, 6, end) == approx(stats.binom.logpmf(2, 6, 1 / 3) - DROP)
    assert (low[3], high[3]) == (0, approx(1 - np.exp(-DROP / 6)))
    fit, own = derive.map("x[i] ~ Categorical(p); p ~ Dirichlet(2)").fit(x=x, labels=labels), np.array([5, 4, 3, 2])
    np.testing.assert_allclose(fit.interval()["p"], stats.beta(own, 14 - own).interval(0.95))


def test_the_approximation_is_named_and_stays_inside():
    intervals = derive.mle("x[i] ~ MultivariateNormal(mu, Sigma)").fit(x=TABLE[:4]).interval()
    assert intervals.method == "normal approximation" and (intervals["Sigma"][0].diagonal() > 0).all()


def test_two_samples_that_share_a_spread_are_profiled():
    groups, model = np.arange(10) % 2, "x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)"
    fit = derived(model).fit(x=RESPONSE[:10], g=groups, y=RESPONSE[10:14])
    twin = derived("x[i] ~ Normal(mu[g[i]], sigma^2)").fit(x=RESPONSE[:14], g=[*groups, 2, 2, 2, 2]).interval()
    assert fit.n == 14 and fit.interval().method == "profile likelihood"
    assert fit.interval()["nu"] == approx([end[2] for end in twin["mu"]])
    assert fit.interval()["sigma"] == approx(twin["sigma"])
