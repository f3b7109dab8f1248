import json
from functools import cache

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.api as sm
from case_files import cases_in
from pytest import approx
from scipy import integrate, optimize, stats

import derive
from derive.cli import main

derived = cache(derive.estimate)
NORMAL = "x[i] ~ Normal(mu, sigma^2)"
X = np.array([1.2, 0.7, 3.1, 2.2, 5.4, 0.3, 1.9, 2.8])
DROP = stats.chi2.ppf(0.95, 1) / 2
CASES = cases_in("textbook_models")


def highest(function, low, high):
    return -optimize.minimize_scalar(lambda t: -function(t), bounds=(low, high), options={"xatol": 1e-10}).fun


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


def test_a_report_has_its_own_error_and_profile():
    fit = derived("x[i] ~ Gamma(alpha, rate=beta); report m = alpha/beta").fit(x=X)
    assert fit.stderr["m"] == approx(X.mean() / np.sqrt(len(X) * fit.estimates["alpha"]))
    for end in fit.interval(0.95)["m"]:
        profile = highest(lambda a, m=end: stats.gamma.logpdf(X, a, scale=m / a).sum(), 0.01, 50)
        assert profile == approx(fit.log_likelihood - DROP)


def test_a_report_that_turns_inside_the_interval():
    ends = derived("x[i] ~ Normal(mu, 1); report s = mu^2").fit(x=[-0.5, 0.1]).interval()
    assert ends["s"] == approx((0, ends["mu"][0] ** 2), abs=1e-7)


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


def test_statistics_stand_in_for_data():
    whole = derived(NORMAL).fit(x=X)
    fit = derived(NORMAL).fit(n=8, x_bar=X.mean(), sum_dev_x_sq=8 * X.var())
    assert (fit.n, fit.log_likelihood, fit.stderr) == (8, approx(whole.log_likelihood), approx(whole.stderr))
    counts = derived("x[i] ~ Poisson(rate)")
    assert counts.fit(n=4, x_bar=9).stderr["rate"] == approx(1.5)
    assert np.isnan(counts.fit(n=4, x_bar=9).log_likelihood)
    assert "give n too" in counts.fit(x_bar=9).withheld


def test_a_fit_keeps_its_own_data():
    fit = derived(NORMAL).fit(x=(buffer := X.copy()))
    buffer *= 10
    assert fit.stderr == derived(NORMAL).fit(x=X).stderr


def test_a_batch_is_fitted_row_by_row():
    fit = derived(NORMAL).fit(x=[X, np.ones(8), 2 * X], on_error="nan")
    alone = derived(NORMAL).fit(x=X)
    np.testing.assert_allclose(fit.stderr["mu"], np.array([1, np.nan, 2]) * alone.stderr["mu"])
    assert fit.interval()["sigma"][1][2] == approx(2 * alone.interval()["sigma"][1])
    assert fit.withheld.startswith("data set 1")


@pytest.mark.parametrize("case", [case for case in CASES if case.get("trials")][::2], ids=lambda case: case["id"])
def test_every_kind_of_model_gets_an_interval(case):
    fit = getattr(derive, case["method"])(case["model"]).fit(**case["trials"][0]["inputs"])
    wide, narrow = fit.interval(0.99), fit.interval(0.8)
    for name, estimate in fit.estimates.items():
        assert wide[name][0] <= narrow[name][0] < narrow[name][1] <= wide[name][1]
        assert case["method"] == "map" or narrow[name][0] <= estimate <= narrow[name][1]
        assert fit.stderr[name] > 0 or fit.withheld
    assert np.isfinite(fit.log_likelihood)


def test_predictions():
    cut = derived("x[i] ~ Truncated(Exponential(rate=r), upper=8)").fit(x=X)
    assert cut.predict() == approx(X.mean())
    assert integrate.quad(lambda t: cut.predict_proba(x=t), 0, 8)[0] == approx(1)
    assert cut.predict_proba(x=[-1, 9]).tolist() == [0, 0]
    lives = derived("t[i] ~ Censored(Exponential(mean=m), observed=d[i])").fit(t=[1, 2, 3], d=[1, 1, 0])
    assert lives.predict() == approx(3)
    with pytest.raises(derive.DataError, match="no mean"):
        derived("x[i] ~ Cauchy(t, 1)").fit(x=X).predict()
    with pytest.raises(derive.DataError, match="to predict y, give t"):
        derived("y[i] ~ Poisson(r*t[i])").fit(y=[1, 2], t=[1, 1]).predict()


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(library):
    frame = library.DataFrame({"Dose": X, "Y": 2 * X + [1, -1] * 4, "site": ["b", "a"] * 4, "gap": [1.0] * 7 + [None]})
    line = derived("y[i] ~ Normal(a + b*x[i], sigma^2); known sigma")
    fit = line.fit(frame, columns={"x": "dose"}, sigma=2)
    assert fit.predict(frame) == approx(np.polyval(np.polyfit(X, frame["Y"], 1), X))
    groups = line.fit(frame, columns={"x": "dose"}, by="site", sigma=2)
    assert {site: each.estimates["a"] for site, each in groups.items()} == approx({"a": -1, "b": 1})
    with pytest.raises(derive.DataError, match="row 7, column 'gap': the value is missing"):
        line.fit(frame, columns={"x": "gap"}, sigma=2)


def test_the_command(tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text("site;Height\na;1,5\nb;2\na;2,5\n\nb;-4\nc;1\n")
    command = ["fit", NORMAL, str(path), "--column", "x=height"]
    assert main([*command, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["n"], printed["estimates"]["mu"]) == (5, approx(0.6))
    assert main(["fit", NORMAL, *command[3:], str(path), "--by", "site"]) == 2
    assert "group c: no estimate" in capsys.readouterr().err
    assert main([*command, "--by", "site", "--keep-going", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [each.get("estimates", {}).get("sigma") for each in groups] == [0.5, 3, None]
    assert main(["fit", "x[i] ~ Exponential(r)", *command[2:]]) == 2
    assert "row 6, column 'Height'" in capsys.readouterr().err
    assert main(["fit", "x[i] ~ Bernoulli(p)", "--set", "x=1,1,1"]) == 0
    table = capsys.readouterr().out
    assert "n = 3" in table and "profile likelihood" in table and "withheld: the estimate is on an edge" in table


@pytest.mark.parametrize(
    ("model", "data"),
    [
        ("x[i] ~ Normal(m, 1); report q = 1/m", {"x": [-0.5, 0.7]}),
        ("x[i] ~ Normal(m, s^2); report q = s/m", {"x": [-0.5, 0.7, 2]}),
        ("y[i] ~ Bernoulli(sigmoid(a + m*t[i])); report q = -a/m", {"y": [0, 1, 0, 1, 0, 1, 1], "t": np.arange(7)}),
    ],
)
def test_a_ratio_is_unbounded_where_its_denominator_may_be_zero(model, data):
    intervals = derived(model).fit(**data).interval()
    assert intervals["m"][0] < 0 < intervals["m"][1]
    assert intervals["q"] == (-np.inf, np.inf)


def test_a_steep_report_is_not_taken_for_a_pole():
    intervals = derived("x[i] ~ Laplace(m, 1); report q = exp(30*m)").fit(x=[0, 1, 3]).interval()
    assert np.log(intervals["q"]) == approx(30 * np.array(intervals["m"]), rel=1e-5)


def test_a_report_that_is_too_dear_to_search_leaves_the_unknowns_their_intervals(monkeypatch):
    monkeypatch.setattr("derive.fitting.evolution.MOST_WORK", 0)
    intervals = derived("x[i] ~ Normal(m, 1); report q = 1/m").fit(x=[-1, 0, 1, 0.4]).interval()
    assert intervals["m"] == approx(stats.norm.interval(0.95, 0.1, 0.5))
    assert np.isnan(intervals["q"]).all() and "reported function" in intervals.withheld


HUGE = np.array([10**13 + 10**6, 10**13 - 3 * 10**6, 10**13 + 5 * 10**6, 10**13])
TRIALS, STEPS = 3 * 10**13, np.array([0.0, 1, 0, 1])


@pytest.mark.parametrize(
    "model, inputs, is_binomial",
    [
        ("y[i] ~ Poisson(rate)", {}, False),
        ("y[i] ~ Poisson(rate[g[i]])", {"g": STEPS}, False),
        ("y[i] ~ Poisson(exp(b + dot(w, x[i])))", {"x": STEPS[:, None]}, False),
        ("y[i] ~ Binomial(N, p)", {"N": TRIALS}, True),
        ("y[i] ~ Binomial(N, sigmoid(b + dot(w, x[i])))", {"N": TRIALS, "x": STEPS[:, None]}, True),
        ("y[i] ~ Multinomial(p=p)", {"y": np.c_[HUGE, TRIALS - HUGE]}, True),
    ],
)
def test_huge_counts_keep_the_digits_of_the_log_likelihood(model, inputs, is_binomial):
    """At this size the counts are normal to six digits."""
    means = np.tile([HUGE[::2].mean(), HUGE[1::2].mean()], 2) if inputs.keys() & {"g", "x"} else HUGE.mean()
    wanted = stats.norm.logpdf(HUGE, means, np.sqrt(means * (1 - is_binomial * means / TRIALS))).sum()
    assert derive.mle(model).fit(**{"y": HUGE} | inputs).log_likelihood == pytest.approx(wanted, abs=1e-5)
