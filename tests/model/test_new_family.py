"""A row of the table is all that a vector family needs, as the architecture page says."""

import numpy as np
import pytest
import sympy as sp
from scipy import optimize, stats

import derive
from derive.algebra.indexed.calculus import summed
from derive.model.arrays import Domain
from derive.model.distributions import SPELLINGS
from derive.model.families import Family


def _polya(x, alpha):
    each = (k := sp.Dummy(), x.sizes[0])
    trials, weight = summed(x(k), each), summed(alpha(k), each)
    entries = sp.loggamma(x(k) + alpha(k)) - sp.loggamma(alpha(k)) - sp.loggamma(x(k) + 1)
    return sp.loggamma(weight) + sp.loggamma(trials + 1) - sp.loggamma(trials + weight) + summed(entries, each)


def _student(x, mean, cov):
    """With 4 degrees of freedom."""
    [d], a, b = x.sizes, sp.Dummy(), sp.Dummy()
    distance = summed((x(a) - mean(a)) * cov.inverse(a, b) * (x(b) - mean(b)), (a, d), (b, d))
    constant = sp.loggamma(2 + d / 2) - d * sp.log(4 * sp.pi) / 2
    return constant - cov.log_determinant() / 2 - (2 + d / 2) * sp.log(1 + distance / 4)


def test_a_multivariate_t_is_not_taken_for_a_normal(monkeypatch):
    arrays = {"x": (1, None), "mean": (1, None), "cov": (2, Domain.DEFINITE)}
    monkeypatch.setitem(SPELLINGS, "t4", Family("T4", ("mean", "cov"), log_density=_student, arrays=arrays))
    x, mean, cov = np.random.default_rng(0).standard_t(4, (50, 2)), np.zeros(2), np.eye(2)
    for _ in range(200):  # EM
        weights = 6 / (4 + np.einsum("ia,ab,ib->i", x - mean, np.linalg.inv(cov), x - mean))
        mean = weights @ x / weights.sum()
        cov = (weights * (x - mean).T) @ (x - mean) / 50

    fit = derive.mle("x[i] ~ T4(mu, Sigma)").fit(x=x)
    assert fit.estimates["mu"] == pytest.approx(mean) and fit.estimates["Sigma"] == pytest.approx(cov)
    assert fit.log_likelihood == pytest.approx(stats.multivariate_t.logpdf(x, mean, cov, 4).sum())


def test_a_dirichlet_multinomial_is_derived_and_fitted(monkeypatch):
    arrays = {"x": (1, Domain.COUNTS), "alpha": (1, Domain.POSITIVE)}
    monkeypatch.setitem(
        SPELLINGS, "polya", Family("Polya", ("alpha",), log_density=_polya, arrays=arrays, discrete=True)
    )
    random = np.random.default_rng(0)
    x = random.multinomial(20, random.dirichlet([1, 2, 4], 80))
    best = optimize.minimize(lambda u: -stats.dirichlet_multinomial.logpmf(x, np.exp(u), 20).sum(), np.zeros(3))

    d = derive.mle("x[i] ~ Polya(alpha)")
    fit = d.fit(x=x)
    assert "polya distribution" in d.latex().lower()
    assert fit.estimates["alpha"] == pytest.approx(np.exp(best.x), rel=1e-4)
    assert fit.log_likelihood == pytest.approx(-best.fun)
