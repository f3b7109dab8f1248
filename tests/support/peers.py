"""Models beside their log-likelihoods from SciPy, and SciPy's optimiser as the judge of an estimate."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import optimize, special, stats

import derive

# From any real z to a value of each kind of unknown, for data at a given place and on a given scale.
KINDS = {
    "place": lambda z, place, scale: place + scale * z,
    "offset": lambda z, place, scale: scale * z,
    "scale": lambda z, place, scale: scale * np.exp(z),
    "rate": lambda z, place, scale: np.exp(z) / scale,
    "shape": lambda z, place, scale: 2 * np.exp(z),
    "share": lambda z, place, scale: special.expit(z),
    "real": lambda z, place, scale: z,
}


@dataclass
class Peer:
    model: str
    kinds: str  # "name:kind ..."
    draw: Callable  # (random, n, *truth) -> inputs
    log_likelihood: Callable  # (*unknowns, **inputs) -> one term for each observation

    @property
    def names(self):
        return [pair.split(":")[0] for pair in self.kinds.split()]

    def values(self, z, place, scale):
        return [KINDS[pair.split(":")[1]](each, place, scale) for pair, each in zip(self.kinds.split(), z, strict=True)]

    def height(self, values, inputs):
        with np.errstate(all="ignore"):
            return np.nan_to_num(np.sum(self.log_likelihood(*values, **inputs)), nan=-1e300, neginf=-1e300)

    def sample(self, seed, n, place=0.0, scale=1.0):
        random = np.random.default_rng(seed)
        truth = 0.7 * random.normal(size=len(self.names))
        return truth, self.draw(random, n, *self.values(truth, place, scale))

    def best(self, truth, inputs, place=0.0, scale=1.0, starts=2):
        """The highest value that Nelder-Mead finds, and where."""

        def loss(z):
            return -self.height(self.values(z, place, scale), inputs)

        random, runs = np.random.default_rng(0), []
        for start in [truth, *(truth + 2 * random.normal(size=(starts - 1, len(truth))))]:
            simplex = start + np.vstack([0 * start, 0.5 * np.eye(len(start))])
            options = {"initial_simplex": simplex, "xatol": 1e-5, "fatol": 1e-8}
            with np.errstate(all="ignore"):
                runs.append(optimize.minimize(loss, start, method="Nelder-Mead", options=options))
        run = min(runs, key=lambda run: run.fun)
        return -run.fun, run.x


@cache
def derived(model):
    has_prior = re.search(r"; *\w+ ~", model)
    return derive.map(model) if has_prior else derive.mle(model)


def log_density(family, x, *arguments):
    return (family.logpmf if hasattr(family, "logpmf") else family.logpdf)(x, *arguments)


def plain(law, kinds, family, arguments=lambda *values: values):
    return Peer(
        f"x[i] ~ {law}",
        kinds,
        lambda random, n, *values: {"x": family.rvs(*arguments(*values), size=n, random_state=random)},
        lambda *values, x: log_density(family, x, *arguments(*values)),
    )


def censored(law, kinds, family, arguments=lambda *values: values, side="right"):
    def draw(random, n, *values):
        x, end = family.rvs(*arguments(*values), size=(2, n), random_state=random)
        seen = (x <= end) == (side == "right")
        seen |= random.random(n) < 0.4
        return {"x": np.where(seen, x, end), "d": seen}

    def log_likelihood(*values, x, d):
        tail = family.logsf if side == "right" else family.logcdf
        return np.where(d, log_density(family, x, *arguments(*values)), tail(x, *arguments(*values)))

    return Peer(f"x[i] ~ Censored({law}, observed=d[i], side={side})", kinds, draw, log_likelihood)


def truncated(law, kinds, family, arguments=lambda *values: values):
    step = hasattr(family, "logpmf")

    def draw(random, n, *values):
        x = family.ppf(random.uniform(0.2, 1, n), *arguments(*values))
        return {"x": x, "c": family.ppf(0.2, *arguments(*values))}

    def log_likelihood(*values, x, c):
        return log_density(family, x, *arguments(*values)) - family.logsf(c - step, *arguments(*values))

    return Peer(f"x[i] ~ Truncated({law}, lower=c)", kinds, draw, log_likelihood)


def regression(law, kinds, family, arguments, prior="", log_prior=lambda *values: 0):
    def draw(random, n, *values):
        t, u = random.normal(size=(2, n))
        inputs = {"y": family.rvs(*arguments(t, u, *values), size=n, random_state=random), "t": t}
        return inputs | ({"u": u} if "u[i]" in law else {})

    def log_likelihood(*values, y, t, u=None):
        return log_density(family, y, *arguments(t, u, *values)).sum() + log_prior(*values)

    return Peer(f"y[i] ~ {law}; {prior}".rstrip("; "), kinds, draw, log_likelihood)


def mixture(law, kinds, family, first, second):
    def draw(random, n, w, *values):
        x, y = (family.rvs(*part(*values), size=n, random_state=random) for part in (first, second))
        return {"x": np.where(random.random(n) < w, x, y)}

    def log_likelihood(w, *values, x):
        one, other = (log_density(family, x, *part(*values)) for part in (first, second))
        return np.logaddexp(np.log(w) + one, np.log1p(-w) + other)

    return Peer(f"x[i] ~ {law}; 0 <= w <= 1", f"w:share {kinds}", draw, log_likelihood)


LINE = "m:place s:scale"
GAMMA = ("Gamma(a, b)", "a:shape b:rate", stats.gamma, lambda a, b: (a, 0, 1 / b))
WEIBULL = ("Weibull(k, s)", "k:shape s:scale", stats.weibull_min, lambda k, s: (k, 0, s))
LOGNORMAL = ("LogNormal(m, s^2)", "m:real s:shape", stats.lognorm, lambda m, s: (s, 0, np.exp(m)))
WALD = ("InverseGaussian(m, k)", "m:scale k:scale", stats.invgauss, lambda m, k: (m / k, 0, k))
NORMAL = ("Normal(m, s^2)", LINE, stats.norm)
POISSON = ("Poisson(r)", "r:shape", stats.poisson)
NEGATIVE_BINOMIAL = ("NegativeBinomial(r, p)", "r:shape p:share", stats.nbinom)
BELL = "exp(-(x - {})^2/2)/sqrt(2*pi)"

# fmt: off
PEERS = {
    "normal": plain(*NORMAL),
    "gamma": plain(*GAMMA),
    "weibull": plain(*WEIBULL),
    "wald": plain(*WALD),
    "negative-binomial": plain(*NEGATIVE_BINOMIAL),
    "gamma-by-scale": plain("Gamma(a, scale=s)", "a:shape s:scale", stats.gamma, lambda a, s: (a, 0, s)),
    "inverse-gamma": plain("InverseGamma(a, s)", "a:shape s:scale", stats.invgamma, lambda a, s: (a, 0, s)),
    "chi-squared": plain("ChiSquared(k)", "k:shape", stats.chi2),
    "beta": plain("Beta(a, b)", "a:shape b:shape", stats.beta),
    "gumbel": plain("Gumbel(m, s)", LINE, stats.gumbel_r),
    "logistic": plain("Logistic(m, s)", LINE, stats.logistic),
    "laplace": plain("Laplace(m, s)", LINE, stats.laplace),
    "cauchy": plain("Cauchy(m, s)", LINE, stats.cauchy),
    "cauchy-place": plain("Cauchy(m, 1)", "m:place", stats.cauchy),
    "cauchy-scale": plain("Cauchy(0, s)", "s:scale", stats.cauchy, lambda s: (0, s)),
    "t": plain("StudentT(v, m, s)", f"v:shape {LINE}", stats.t),
    "t-3": plain("StudentT(3, m, s)", LINE, stats.t, lambda m, s: (3, m, s)),
    "von-mises": plain("VonMises(m, k)", "k:shape m:real", stats.vonmises),
    "normal-tied": plain("Normal(s, s^2); s > 0", "s:scale", stats.norm, lambda s: (s, s)),
    "normal-mean-is-variance": plain("Normal(v, v)", "v:scale", stats.norm, lambda v: (v, np.sqrt(v))),
    "lomax": plain("pdf(a/s*(1 + x/s)^(-a - 1), x > 0); a > 0; s > 0", "a:shape s:scale", stats.lomax,
                   lambda a, s: (a, 0, s)),
    "log-logistic": plain("pdf(k/s*(x/s)^(k - 1)/(1 + (x/s)^k)^2, x > 0); k > 0; s > 0", "k:shape s:scale", stats.fisk,
                          lambda k, s: (k, 0, s)),
    "gompertz": plain("pdf(a*b*exp(b*x)*exp(-a*(exp(b*x) - 1)), x > 0); a > 0; b > 0", "a:shape b:rate", stats.gompertz,
                      lambda a, b: (a, 0, 1 / b)),
    "triangular": plain("pdf(cases(2*x/c if x <= c, 2*(1 - x)/(1 - c)), 0 < x < 1); 0 <= c <= 1", "c:share",
                        stats.triang),
    "skew-normal": plain("pdf(2*exp(-x^2/2)/sqrt(2*pi)*Phi(a*x))", "a:real", stats.skewnorm),
    "semicircle": plain("pdf(2*sqrt(s^2 - x^2)/(pi*s^2), -s < x < s); s > 0", "s:scale", stats.semicircular,
                        lambda s: (0, s)),
    "shifted-rayleigh": plain("pdf((x - m)/s^2*exp(-(x - m)^2/(2*s^2)), x > m)", LINE, stats.rayleigh),
    "shifted-gamma": plain("pdf((x - m)^2*exp(-(x - m)/s)/(2*s^3), x > m); s > 0", LINE, stats.gamma,
                           lambda m, s: (3, m, s)),
    "censored-normal": censored(*NORMAL),
    "tobit": censored(*NORMAL, side="left"),
    "censored-weibull": censored(*WEIBULL),
    "censored-gamma": censored(*GAMMA),
    "censored-lognormal": censored(*LOGNORMAL),
    "censored-wald": censored(*WALD),
    "censored-poisson": censored(*POISSON),
    "censored-gumbel": censored("Gumbel(m, s)", LINE, stats.gumbel_r),
    "censored-logistic": censored("Logistic(m, s)", LINE, stats.logistic),
    "censored-laplace": censored("Laplace(m, s)", LINE, stats.laplace),
    "censored-cauchy": censored("Cauchy(m, s)", LINE, stats.cauchy),
    "left-censored-exponential": censored("Exponential(r)", "r:rate", stats.expon, lambda r: (0, 1 / r), "left"),
    "truncated-normal": truncated(*NORMAL),
    "truncated-weibull": truncated(*WEIBULL),
    "truncated-gamma": truncated(*GAMMA),
    "truncated-poisson": truncated(*POISSON),
    "truncated-negative-binomial": truncated(*NEGATIVE_BINOMIAL),
    "logit": regression("Bernoulli(sigmoid(a + b*t[i] + c*u[i]))", "a:real b:real c:real", stats.bernoulli,
                        lambda t, u, a, b, c: [special.expit(a + b * t + c * u)]),
    "probit": regression("Bernoulli(Phi(a + b*t[i]))", "a:real b:real", stats.bernoulli,
                         lambda t, u, a, b: [special.ndtr(a + b * t)]),
    "log-linear": regression("Poisson(exp(a + b*t[i] + c*u[i]))", "a:real b:real c:real", stats.poisson,
                             lambda t, u, a, b, c: [np.exp(a + b * t + c * u)]),
    "linear-rate": regression("Poisson(a + b*t[i]^2); a >= 0; b >= 0", "a:shape b:shape", stats.poisson,
                              lambda t, u, a, b: [a + b * t**2]),
    "gamma-regression": regression("Gamma(k, scale=exp(a + b*t[i]))", "k:shape a:real b:real", stats.gamma,
                                   lambda t, u, k, a, b: (k, 0, np.exp(a + b * t))),
    "growth": regression("Normal(a*exp(b*t[i]), s^2)", "a:offset b:real s:scale", stats.norm,
                         lambda t, u, a, b, s: (a * np.exp(b * t), s)),
    "changing-spread": regression("Normal(m, sd=exp(a + b*t[i]))", "m:place a:real b:real", stats.norm,
                                  lambda t, u, m, a, b: (m, np.exp(a + b * t))),
    "least-deviations": regression("Laplace(a + b*t[i], s)", "a:place b:offset s:scale", stats.laplace,
                                   lambda t, u, a, b, s: (a + b * t, s)),
    "cauchy-regression": regression("Cauchy(a + b*t[i], 1)", "a:place b:real", stats.cauchy,
                                    lambda t, u, a, b: [a + b * t]),
    "lasso": regression("Normal(a*t[i] + b*u[i], 1)", "a:real b:real", stats.norm, lambda t, u, a, b: [a * t + b * u],
                        "a ~ Laplace(0, 1/4); b ~ Laplace(0, 1/4)", lambda a, b: -4 * abs(a) - 4 * abs(b)),
    "sparse-logit": regression("Bernoulli(sigmoid(b*t[i]))", "b:real", stats.bernoulli,
                               lambda t, u, b: [special.expit(b * t)], "b ~ Laplace(0, 1)", lambda b: -abs(b)),
    "mixing-weight": mixture(f"pdf(w*{BELL.format(0)} + (1 - w)*{BELL.format(2)})", "", stats.norm,
                             lambda: [0], lambda: [2]),
    "two-bells": mixture(f"pdf(w*{BELL.format('a')} + (1 - w)*{BELL.format('b - 3')})", "a:place b:place", stats.norm,
                         lambda a, b: [a], lambda a, b: [b + 3]),
    "two-rates": mixture("pdf(w*a*exp(-a*x) + (1 - w)*b*exp(-b*x), x > 0); a > 0; b > 0", "a:rate b:rate", stats.expon,
                         lambda a, b: (0, 1 / a), lambda a, b: (0, 1 / b)),
    "extra-zeros": mixture("pmf(cases(w + (1 - w)*exp(-r) if x == 0, (1 - w)*r^x*exp(-r)/x!), x >= 0)", "r:shape",
                           stats.poisson, lambda r: [0], lambda r: [r]),
}
# fmt: on
