"""Information, bias, variance and the posterior, against textbook values, simulation and SciPy's quadrature."""

import numpy as np
import pytest
import sympy as sp
from scipy import integrate, stats

import derive
from derive.algebra.evaluate import evaluate

n, p, t, sigma = sp.symbols("n p t sigma")


def value(expr, **numbers):
    arrays = {sp.Symbol(name): np.array(number, float)[..., None] for name, number in numbers.items()}
    return float(np.ravel(evaluate(expr, arrays))[0])


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("x[i] ~ Bernoulli(p)", n / (p * (1 - p))),
        ("x[i] ~ Geometric(p)", n / (p**2 * (1 - p))),
        ("x[i] ~ Cauchy(t, 1)", n / 2),
        ("x[i] ~ Logistic(p, t); known t", n / (3 * t**2)),
        ("x[i] ~ Rayleigh(t)", 4 * n / t**2),
        ("x[i] ~ pdf(x*exp(-x/t)/t^2, x > 0); t > 0", 2 * n / t**2),
        ("x[i] ~ pmf({0: p^2, 1: 2*p*(1 - p), 2: (1 - p)^2})", 2 * n / (p * (1 - p))),
    ],
)
def test_fisher_information(model, expected):
    assert sp.simplify(derive.mle(model).fisher_information - expected) == 0


def test_the_normal():
    d = derive.mle("x[i] ~ Normal(mu, sigma^2)")
    assert d.fisher_information == sp.diag(n / sigma**2, 2 * n / sigma**2)
    assert d.bias == {"mu": 0, "sigma^2": -(sigma**2) / n}
    assert d.variance == {"mu": sigma**2 / n, "sigma^2": 2 * sigma**4 * (n - 1) / n**2}


@pytest.mark.parametrize("model", ["x[i] ~ Uniform(0, t)", "x[i] ~ Laplace(t, 1)", "x[i] ~ Poisson(t); integer t"])
def test_information_is_withheld_with_the_reason(model):
    d = derive.mle(model)
    assert d.fisher_information is None
    assert d.irregular in " ".join(str(d).split())


@pytest.mark.parametrize(
    ("model", "twin"),
    [
        ("x[i] ~ Uniform(0, t)", stats.uniform(0, 2)),
        ("x[i] ~ pdf(3*x^2/t^3, 0 < x < t)", stats.powerlaw(3, scale=2)),
        ("x[i] ~ pdf(exp(t - x), x >= t)", stats.expon(2)),
        ("x[i] ~ pdf(x^(1/t - 1)/t, 0 < x < 1); t > 0", stats.powerlaw(0.5)),
        ("x[i] ~ Poisson(t); t ~ Gamma(3, 1)", stats.poisson(2)),
    ],
)
def test_bias_and_variance_agree_with_simulation(model, twin):
    d = derive.estimate(model)
    estimates = d.function()(x=twin.rvs((200_000, 5), random_state=0))["t"]
    assert 2 + value(d.bias["t"], t=2, n=5) == pytest.approx(estimates.mean(), rel=0.005)
    assert value(d.variance["t"], t=2, n=5) == pytest.approx(estimates.var(), rel=0.03)


@pytest.mark.parametrize(
    ("model", "family", "law", "prior", "x"),
    [
        ("x[i] ~ Geometric(t); t ~ Beta(2, 3)", "Beta", lambda x, t: stats.geom.pmf(x, t), stats.beta(2, 3), [1, 4, 2]),
        ("x[i] ~ Poisson(t); t ~ Gamma(2, 3)", "Gamma", stats.poisson.pmf, stats.gamma(2, scale=1 / 3), [1, 4, 2]),
        ("x[i] ~ Normal(t, 1); t ~ Normal(1, 4)", "Normal", stats.norm.pdf, stats.norm(1, 2), [1.5, -0.3, 2]),
        (
            "x[i] ~ Normal(0, t); t ~ InverseGamma(2, 3)",
            "InverseGamma",
            lambda x, t: stats.norm.pdf(x, 0, t**0.5),
            stats.invgamma(2, scale=3),
            [1.5, -0.3, 2],
        ),
    ],
)
def test_posterior_evidence_and_predictive(model, family, law, prior, x):
    def evidence(data):
        return integrate.quad(lambda t: np.prod(law(np.array(data), t)) * prior.pdf(t), *prior.support())[0]

    d = derive.map(model)
    assert d.posterior.family.name == family
    expected = np.prod(law(np.array(x), 0.4)) * prior.pdf(0.4) / evidence(x)
    assert value(d.posterior.density, x=x, n=3, t=0.4) == pytest.approx(expected, rel=1e-6)
    assert value(d.evidence, x=x, n=3) == pytest.approx(evidence(x), rel=1e-6)
    assert value(d.predictive, x=x, n=3, x_new=3) == pytest.approx(evidence([*x, 3]) / evidence(x), rel=1e-6)


def test_remarks_in_the_notes():
    notes = " ".join(str(derive.map("x[i] ~ Uniform(0, t); t ~ Pareto(m, a); report half = t/2")).split())
    assert "Pareto(max(x₍ₙ₎, m), n + a)" in notes.replace("max(m, x₍ₙ₎)", "max(x₍ₙ₎, m)")
    assert "plug-in" in notes
    assert "As τ → ∞" in " ".join(str(derive.map("x[i] ~ Normal(mu, 1); mu ~ Normal(0, tau^2)")).split())
