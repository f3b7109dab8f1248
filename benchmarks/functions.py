"""`d.function()` beside `scipy.stats.*.fit` on the same model, input checks included.

python benchmarks/functions.py [small] [large] [searched] [batch] [FAMILY ...]
"""

import sys
import time
import warnings
from dataclasses import dataclass, field

import numpy as np
from scipy import stats

import derive


@dataclass
class Case:
    name: str
    law: str
    peer: stats.rv_continuous
    truth: tuple  # SciPy's arguments: shapes, loc, scale
    arguments: object  # our estimates -> SciPy's arguments
    fixed: dict = field(default_factory=dict)

    def draw(self, shape):
        return self.peer.rvs(*self.truth, size=shape, random_state=np.random.default_rng(1))

    def function(self):
        return derive.mle(f"x[i] ~ {self.law}").function(on_error="nan")

    def fit(self, x):
        return self.peer.fit(x, **self.fixed)

    def lead(self, x, ours, theirs):
        """Our log-likelihood less SciPy's, for each observation."""
        return np.mean(self.peer.logpdf(x, *self.arguments(**ours)) - self.peer.logpdf(x, *theirs))


AT_ZERO = {"floc": 0}
TYPED_GAMMA = "pdf(b^a * x^(a - 1) * exp(-b*x) / Gamma(a), x > 0)"
TYPED_WEIBULL = "pdf(k/s * (x/s)^(k - 1) * exp(-(x/s)^k), x > 0); k > 0; s > 0"
TYPED_LOGISTIC = "pdf(exp((x - m)/s) / (s*(1 + exp((x - m)/s))^2)); s > 0"
IN_SUMS = [
    Case("normal", "Normal(m, s^2)", stats.norm, (3, 2), lambda m, s: (m, s)),
    Case("exponential", "Exponential(r)", stats.expon, (0, 2), lambda r: (0, 1 / r), AT_ZERO),
    Case("uniform", "Uniform(a, b)", stats.uniform, (3, 2), lambda a, b: (a, b - a)),
    Case("Laplace", "Laplace(m, s)", stats.laplace, (3, 2), lambda m, s: (m, s)),
    Case("log-normal", "LogNormal(m, s^2)", stats.lognorm, (0.5, 0, 2), lambda m, s: (s, 0, np.exp(m)), AT_ZERO),
    Case("Pareto", "Pareto(m, a)", stats.pareto, (3, 0, 2), lambda m, a: (a, 0, m), AT_ZERO),
    Case("Rayleigh", "Rayleigh(s)", stats.rayleigh, (0, 2), lambda s: (0, s), AT_ZERO),
    Case("inverse Gaussian", "InverseGaussian(m, k)", stats.invgauss, (2, 0, 3), lambda m, k: (m / k, 0, k), AT_ZERO),
    Case("gamma", "Gamma(a, b)", stats.gamma, (3.5, 0, 2), lambda a, b: (a, 0, 1 / b), AT_ZERO),
    Case("gamma, typed", TYPED_GAMMA, stats.gamma, (3.5, 0, 2), lambda a, b: (a, 0, 1 / b), AT_ZERO),
    Case("beta", "Beta(a, b)", stats.beta, (2.5, 6), lambda a, b: (a, b), {"floc": 0, "fscale": 1}),
]
SEARCHED = [
    Case("Weibull", "Weibull(k, s)", stats.weibull_min, (1.7, 0, 3), lambda k, s: (k, 0, s), AT_ZERO),
    Case("Weibull, typed", TYPED_WEIBULL, stats.weibull_min, (1.7, 0, 3), lambda k, s: (k, 0, s), AT_ZERO),
    Case("Gumbel", "Gumbel(m, s)", stats.gumbel_r, (3, 2), lambda m, s: (m, s)),
    Case("logistic", "Logistic(m, s)", stats.logistic, (3, 2), lambda m, s: (m, s)),
    Case("logistic, typed", TYPED_LOGISTIC, stats.logistic, (3, 2), lambda m, s: (m, s)),
    Case("Cauchy", "Cauchy(m, s)", stats.cauchy, (3, 2), lambda m, s: (m, s)),
    Case("t", "StudentT(v, m, s)", stats.t, (4, 3, 2), lambda v, m, s: (v, m, s)),
]
BATCH, LOOPED = 10_000, 100  # SciPy's loop is timed on the first samples, and scaled up


def timed(call, budget=0.4):
    """The least CPU time of a call, in seconds, and its result."""
    best, spent, repeats = np.inf, 0.0, 1
    while spent < budget:
        start = time.process_time()
        for _ in range(repeats):
            result = call()
        taken = time.process_time() - start
        best, spent, repeats = min(best, taken / repeats), spent + taken, repeats * (2 if taken < 0.002 else 1)
    return best, result


def one_sample(case, n):
    x, function = case.draw(n), case.function()
    function(x=x[:100])
    (ours, estimates), (theirs, fitted) = timed(lambda: function(x=x)), timed(lambda: case.fit(x))
    return ours, theirs, case.lead(x, estimates, fitted)


def many_samples(case, n):
    x, function = case.draw((BATCH, n)), case.function()
    function(x=x[:2])
    (ours, estimates), (theirs, fitted) = timed(lambda: function(x=x)), timed(lambda: [*map(case.fit, x[:LOOPED])])
    leads = [case.lead(x[row], {k: v[row] for k, v in estimates.items()}, fitted[row]) for row in range(LOOPED)]
    return ours, theirs * BATCH / LOOPED, np.nanmin(leads)


def shown(seconds):
    return f"{seconds * 1e6:.1f} µs" if seconds < 1e-3 else f"{seconds * 1e3:,.1f} ms"


def table(title, cases, measure, n):
    print(f"\n### {title}\n\n| model | derive | SciPy | times faster | lead in mean log-likelihood |")
    print("|---|--:|--:|--:|--:|")
    ratios = {}
    for case in cases:
        ours, theirs, lead = measure(case, n)
        ratios[case.name] = theirs / ours
        print(f"| {case.name} | {shown(ours)} | {shown(theirs)} | {theirs / ours:.1f} | {lead:.0e} |", flush=True)
    named = [ratio for name, ratio in ratios.items() if "typed" not in name] or [np.nan]
    print(f"| geometric mean, without the typed twins | | | {np.exp(np.mean(np.log(named))):.1f} | |")


TABLES = {
    "small": ("100 observations", IN_SUMS, one_sample, 100),
    "large": ("10,000,000 observations", IN_SUMS, one_sample, 10**7),
    "searched": ("No closed form, 1,000,000 observations", SEARCHED, one_sample, 10**6),
    "batch": ("10,000 samples of 50 in one call, against a loop", IN_SUMS + SEARCHED, many_samples, 50),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)  # SciPy's optimisers wander outside the space
    families = [word for word in sys.argv[1:] if word not in TABLES]
    for key in [word for word in sys.argv[1:] if word in TABLES] or TABLES:
        title, cases, measure, n = TABLES[key]
        table(title, [case for case in cases if case.name in families or not families], measure, n)
