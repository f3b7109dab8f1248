import numpy as np
import pytest
from fit_data import DROP, X, derived
from pytest import approx
from scipy import optimize, stats

import derive


def highest(function, low, high):
    return -optimize.minimize_scalar(lambda t: -function(t), bounds=(low, high), options={"xatol": 1e-10}).fun


def test_a_report_has_its_own_error_and_profile():
    fit = derived("x[i] ~ Gamma(alpha, rate=beta); report m = alpha/beta").fit(x=X)
    assert fit.stderr["m"] == approx(X.mean() / np.sqrt(len(X) * fit.estimates["alpha"]))
    for end in fit.interval(0.95)["m"]:
        profile = highest(lambda a, m=end: stats.gamma.logpdf(X, a, scale=m / a).sum(), 0.01, 50)
        assert profile == approx(fit.log_likelihood - DROP)


def test_a_report_that_turns_inside_the_interval():
    ends = derived("x[i] ~ Normal(mu, 1); report s = mu^2").fit(x=[-0.5, 0.1]).interval()
    assert ends["s"] == approx((0, ends["mu"][0] ** 2), abs=1e-7)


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


def test_reports_that_turn_or_have_a_pole_inside_an_interval():
    model = "y[i] ~ Normal(mu[g[i]], 1); report q = 1/mu; report r = mu^2"
    intervals = derive.mle(model).fit(y=[-0.5, 0.7, 5, 6], g=[0, 0, 1, 1]).interval()
    low, high = intervals["mu"]
    assert np.ravel(intervals["q"]) == approx([-np.inf, 1 / high[1], np.inf, 1 / low[1]])
    assert np.ravel(intervals["r"]) == approx([0, low[1] ** 2, *high**2])


def test_a_report_may_hold_the_size_of_the_sample():
    fit = derived("y[i] ~ Normal(mu[g[i]], 1); report total = n*mu").fit(y=[1, 2, 6], g=[0, 0, 1])
    assert (fit.estimates["total"], fit.stderr["total"]) == (approx([4.5, 18]), approx(3 * fit.stderr["mu"]))
