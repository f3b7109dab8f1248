import json

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats

import derive
from derive.cli import main

DROP = stats.chi2.ppf(0.95, 1) / 2
RANDOM = np.random.default_rng(3)
X = RANDOM.normal(size=(40, 2))
Y = X @ [1, -1] + RANDOM.normal(size=40)
FULL = sm.add_constant(X)
FRAME = pd.DataFrame({"age": X[:, 0], "dose": X[:, 1], "kind": np.where(Y > 0, "well", "ill")})
LINE = "y[i] ~ Normal(b + dot(w, x[i]), sigma^2)"
BAYES = "c[i] ~ Categorical(pi); x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)"


def test_least_squares_profiles_over_sigma():
    fit, peer = derive.mle(LINE).fit(x=X, y=Y), sm.OLS(Y, FULL).fit()
    assert fit.stderr["w"] == approx(peer.bse[1:] * np.sqrt(37 / 40))
    intervals = fit.interval()
    for end in intervals["w"]:
        assert sm.OLS(Y - end[1] * X[:, 1], FULL[:, :2]).fit().llf == approx(peer.llf - DROP)
    for end in intervals["sigma"]:
        assert stats.norm.logpdf(peer.resid, 0, end).sum() == approx(peer.llf - DROP)
    assert intervals.method == "profile likelihood"


def test_logistic_regression_and_its_odds_ratios():
    y, family = 1 * (Y > 0), sm.families.Binomial()
    fit = derive.mle("y[i] ~ Bernoulli(sigmoid(b + dot(w, x[i]))); report odds = exp(w)").fit(x=X, y=y)
    peer, intervals = sm.GLM(y, FULL, family).fit(tol=1e-13), fit.interval()
    assert (fit.stderr["w"], fit.log_likelihood) == (approx(peer.bse[1:], rel=1e-5), approx(peer.llf))
    for end in intervals["w"]:
        assert sm.GLM(y, FULL[:, :2], family, offset=end[1] * X[:, 1]).fit().llf == approx(peer.llf - DROP)
    np.testing.assert_allclose(intervals["odds"], np.exp(intervals["w"]))
    assert fit.predict_proba(x=X)[:, 1] == approx(peer.predict())


def test_ridge_has_its_exact_posterior():
    fit = derive.map("y[i] ~ Normal(dot(w, x[i]), 4); w[j] ~ Normal(0, 1)").fit(x=X, y=Y)
    spread = np.linalg.inv(X.T @ X / 4 + np.eye(2))
    posterior = stats.norm(spread @ X.T @ Y / 4, np.sqrt(spread.diagonal()))
    np.testing.assert_allclose(fit.interval(0.9)["w"], posterior.interval(0.9))
    assert fit.interval().method == "posterior, with equal tails"


def test_group_means_with_a_shared_spread():
    groups = np.array(list("aaaabbbccc"))
    intervals = derive.mle("y[i] ~ Normal(mu[g[i]], sigma^2)").fit(g=groups, y=Y[:10]).interval()
    columns = 1.0 * (groups[:, None] == list("abc"))
    peer = sm.OLS(Y[:10], columns).fit()
    for end in intervals["mu"]:
        assert sm.OLS(Y[:10] - end[2] * columns[:, 2], columns[:, :2]).fit().llf == approx(peer.llf - DROP)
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


def test_naive_bayes_from_a_frame():
    fit = derive.mle(BAYES).fit(FRAME, columns={"c": "kind"})
    assert fit.labels == {"c": ["ill", "well"]} and fit.axes("mu") == [["ill", "well"], ["age", "dose"]]
    alone = derive.mle("x[i] ~ Normal(mu, sigma^2)").fit(x=X[Y > 0, 0]).interval()
    assert [end[1, 0] for end in fit.interval()["sigma"]] == approx(alone["sigma"])
    assert (fit.predict(FRAME[["dose", "age"]]) == fit.predict(x=X)).all()
    with pytest.raises(derive.DataError, match="which columns of the frame make up x"):
        derive.mle(BAYES).fit(FRAME.assign(id=range(40)), columns={"c": "kind"})


def test_the_approximation_is_named_and_stays_inside():
    intervals = derive.mle("x[i] ~ MultivariateNormal(mu, Sigma)").fit(x=X[:4]).interval()
    assert intervals.method == "normal approximation" and (intervals["Sigma"][0].diagonal() > 0).all()


def test_the_command(tmp_path, capsys):
    FRAME.assign(Y=Y).to_csv(path := tmp_path / "data.csv", sep=";", decimal=",")
    assert main(["fit", LINE, str(path), "--column", "x=dose,age"]) == 0
    assert "w[dose]" in capsys.readouterr().out
    model = "kind[i] ~ Categorical(p); p ~ Dirichlet(2)"
    assert main(["fit", model, str(path), "--labels", "kind=ill,well,lost", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["labels"] == {"kind": ["ill", "lost", "well"]} and printed["estimates"]["p"][1] == approx(1 / 43)


def test_reports_that_turn_or_have_a_pole_inside_an_interval():
    model = "y[i] ~ Normal(mu[g[i]], 1); report q = 1/mu; report r = mu^2"
    intervals = derive.mle(model).fit(y=[-0.5, 0.7, 5, 6], g=[0, 0, 1, 1]).interval()
    low, high = intervals["mu"]
    assert np.ravel(intervals["q"]) == approx([-np.inf, 1 / high[1], np.inf, 1 / low[1]])
    assert np.ravel(intervals["r"]) == approx([0, low[1] ** 2, *high**2])


def test_predictions_take_the_columns_of_a_frame_by_name():
    frame = pd.DataFrame({"u": [0, 1, 2, 3], "v": [1, 0, 5, 2]})
    fit = derive.mle("y[i] ~ Normal(dot(w, x[i]), 1)").fit(y=frame.u + 10 * frame.v, x=frame)
    assert fit.predict(x=frame[["v", "u"]]) == approx([10, 1, 52, 23])
    with pytest.raises(derive.DeriveError, match="fitted with the columns u, v"):
        fit.predict(x=frame.rename(columns={"v": "age"}))
