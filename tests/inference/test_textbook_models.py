"""Textbook problems with known estimates, and the coin derivation line by line."""

import numpy as np
import pytest
import sympy as sp
from case_files import cases_in

import derive
from derive.algebra.printing.text import TextPrinter

CASES = cases_in("textbook_models")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["id"])
def test_problem(case):
    d = getattr(derive, case["method"])(case["model"])
    assert d.kind == case["kind"]
    for ugly in (r"- \mu + x", r"1 \cdot", r"\frac{\sqrt{2}}", "Dummy", "#", "+ -", "- -"):
        assert ugly not in d.latex().replace(r"0.1 \cdot", "")
    for trial in case.get("trials", []):
        assert d.function()(**trial["inputs"]) == pytest.approx(trial["expect"], rel=1e-6, abs=1e-8)


def lines(d):
    return [TextPrinter(d.order).show(line) for step in d.steps for line in step.lines]


def in_order(wanted, found):
    remaining = iter(found)
    return all(any(line.endswith(part) for line in remaining) for part in wanted)


@pytest.mark.parametrize(
    "model", ["x[i] ~ Bernoulli(theta)", "likelihood theta^alpha_1 * (1 - theta)^alpha_0; estimate theta"]
)
def test_coin(model):
    d = derive.mle(model)
    wanted = ["θ^α₁ (1 − θ)^α₀", "α₁ ln θ + α₀ ln(1 − θ)", "α₁/θ − α₀/(1 − θ)", "α₁(1 − θ) = α₀θ", "α₁/(α₁ + α₀)"]
    assert in_order(wanted, lines(d))
    assert d.function()(alpha_1=3, alpha_0=0) == {"theta": 1}

    d = derive.map(f"{model}; theta ~ Beta(beta_1, beta_0)")
    assert in_order(["(α₁ + β₁ − 1)/((α₁ + β₁ − 1) + (α₀ + β₀ − 1))"], lines(d))
    assert d.function()(alpha_1=3, alpha_0=0, beta_1=2, beta_0=2) == pytest.approx({"theta": 0.8})


def test_results_are_plain_sympy():
    d = derive.mle("x[i] ~ Normal(mu, sigma^2)")
    assert d.estimates["sigma"].subs({"sum_dev_x_sq": 12, "n": 3}) == 2
    assert d.estimates["mu"] == sp.Symbol("x_bar")
    assert set(d.statistics) == {"x_bar", "sum_dev_x_sq"}


@pytest.mark.parametrize(
    ("model", "inputs", "expected"),
    [
        ("x[i] ~ Uniform(t, t + 1)", {"x": [0.2, 0.8]}, {"t": 0}),
        ("x[i] ~ Uniform(t, t + 1); t >= 0.1", {"x": [0.2, 0.8]}, {"t": 0.1}),
        ("x[i] ~ Uniform(m - d, m + d)", {"x": [1, 2, 5]}, {"m": 3, "d": 2}),
        ("x[i] ~ pdf(2*x/t^2, 0 < x < t)", {"x": [1, 2]}, {"t": 2}),
        ("x[i] ~ Laplace(m, 1)", {"x": [1, 2, 4, 9]}, {"m": 3}),
        ("k ~ Binomial(N, p); known p; estimate N", {"k": 7, "p": 0.07}, {"N": 100}),
        (
            "likelihood binomial(K, k)*binomial(N - K, m - k)/binomial(N, m); estimate N; integer N",
            {"K": 10, "m": 20, "k": 3},
            {"N": 66},
        ),
        ("x[i] ~ Normal(m, 1); integer m", {"x": [1, 2]}, {"m": 2}),
        ("x[i] ~ Bernoulli(p); p in {0.3, 0.5}", {"x": [1, 0, 0]}, {"p": 0.3}),
        ("h ~ Bernoulli(0.008); t ~ Bernoulli(cases(0.98 if h == 1, 0.03))", {"t": 1}, {"h": 0}),
        ("x[i] ~ Normal(t, t^2)", {"x": [-1, -1]}, {"t": (1 - 5**0.5) / 2}),
        ("x[i] ~ pmf({1: p, 2: q, 3: 1 - p - q})", {"x": [1, 2, 2, 3]}, {"p": 0.25, "q": 0.5}),
        ("x[i] ~ pdf(cases(t if x < 1, 1 - t), 0 < x < 2); 0 <= t <= 1", {"x": [0.5, 1.5, 1.2, 1.7]}, {"t": 0.25}),
        (
            "x[i] ~ Censored(Truncated(Exponential(r), lower=c[i]), observed=d[i])",
            {"x": [2, 5], "c": [1, 2], "d": [1, 0]},
            {"r": 0.25},
        ),
        (
            "x[i] ~ Normal(a, 1); y[j] ~ Normal(b, 1); z[k] ~ Normal(c, 1); a <= b <= c",
            {"x": [3], "y": [4], "z": [-1]},
            {"a": 2, "b": 2, "c": 2},
        ),
        ("x[i] ~ VonMises(m, 2)", {"x": [3, -3.1]}, {"m": 3.0915926536}),
        ("x[i] ~ Normal(1, 1/u); u ~ Laplace(0.5, 0.2)", {"x": [0, 4, -1]}, {"u": 0.5}),
        ("x[i] ~ pmf(w*0^x + (1 - w)/2^(x + 1), x >= 0); 0 <= w <= 1", {"x": [0, 0, 0, 2]}, {"w": 0.5}),
        ("y[i] ~ Poisson(cases(a if g[i] == 1, b))", {"y": [1, 5, 3], "g": [1, 0, 1]}, {"a": 2, "b": 5}),
        ("x[i] ~ Beta(t, 1)", {"x": [0.5]}, {"t": 1.4426950409}),
        ("x[i] ~ Bernoulli(p); report odds = p/(1 - p)", {"x": [1, 1, 0]}, {"p": 2 / 3, "odds": 2}),
        ("x[i] ~ Normal(0, sigma^2); let s = sum(x[i]^2)", {"s": 8, "n": 2}, {"sigma": 2}),
        ("x[i] ~ Binomial(n, p)", {"x": [1, 2], "n": 6}, {"p": 0.25}),
    ],
)
def test_closed_forms_where_the_plain_recipe_needs_care(model, inputs, expected):
    d = derive.estimate(model)
    assert d.kind == "closed"
    assert d.function()(**inputs) == pytest.approx(expected)
    assert d.latex()


@pytest.mark.parametrize(
    ("model", "said"),
    [
        ("x[i] ~ Normal(a + b, 1)", "a = x̄ − b"),
        ("x[i] ~ Cauchy(a + 2*b, 1)", "2∂ℓ/∂a − ∂ℓ/∂b = 0"),
        ("x ~ Uniform(a, b)", "without bound"),
        ("x[i] ~ pdf(k*(x - c)^(k - 1)*exp(-(x - c)^k), x > c); k > 0", "c nears x₍₁₎"),
    ],
)
def test_no_estimate_is_explained(model, said):
    d = derive.mle(model)
    assert d.kind == "none"
    assert said in " ".join(str(d).split())
    with pytest.raises(derive.NoEstimateError):
        d.function()(x=[1, 2])


@pytest.mark.parametrize(
    ("model", "x"),
    [
        ("x[i] ~ Normal(m, s^2)", [0.1, 0.1, 0.1]),
        ("x[i] ~ Uniform(0, t); t ~ Gamma(2, 1)", [0, 0, 0]),
        ("x[i] ~ Bernoulli(p); p ~ Beta(0.5, 0.5)", [1, 1]),
        ("x[i] ~ Uniform(t, t + 1)", [0, 2]),
    ],
)
def test_the_stated_conditions_are_enforced(model, x):
    with pytest.raises(derive.NoEstimateError, match="needs"):
        derive.estimate(model).function()(x=x)


def test_long_rows_of_equal_values_are_refused_in_a_batch():
    f = derive.mle("x[i] ~ Normal(m, s^2)").function(on_error="nan")
    assert np.isnan(f(x=np.full((2, 30_000), 0.1))["s"]).all()


def test_a_step_that_fails_its_check_is_never_shown(monkeypatch):
    from derive.algebra.calculus import SLOPES

    monkeypatch.setitem(SLOPES, sp.log, lambda z: 2 / z)
    with pytest.raises(derive.DeriveError, match="could not confirm"):
        derive.mle("x[i] ~ Poisson(rate)")
