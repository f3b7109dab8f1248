"""The objective of a model, worked out from its text row by row with SciPy's densities."""

import re
from itertools import product

import numpy as np
from scipy import special, stats

LOG_DENSITIES = {
    "Normal": lambda x, mean, var: stats.norm.logpdf(x, mean, var**0.5),
    "LogNormal": lambda x, mu, var: stats.lognorm.logpdf(x, var**0.5, scale=np.exp(mu)),
    "HalfNormal": lambda x, var: stats.halfnorm.logpdf(x, scale=var**0.5),
    "StudentT": stats.t.logpdf,
    "Cauchy": stats.cauchy.logpdf,
    "Laplace": stats.laplace.logpdf,
    "Uniform": lambda x, lower, upper: stats.uniform.logpdf(x, lower, upper - lower),
    "Exponential": lambda x, rate: stats.expon.logpdf(x, scale=1 / rate),
    "Gamma": lambda x, shape, rate: stats.gamma.logpdf(x, shape, scale=1 / rate),
    "InverseGamma": lambda x, shape, scale: stats.invgamma.logpdf(x, shape, scale=scale),
    "Weibull": lambda x, shape, scale: stats.weibull_min.logpdf(x, shape, scale=scale),
    "Beta": stats.beta.logpdf,
    "Bernoulli": stats.bernoulli.logpmf,
    "Binomial": stats.binom.logpmf,
    "Poisson": stats.poisson.logpmf,
    "NegativeBinomial": stats.nbinom.logpmf,
    "Categorical": lambda x, p: np.log(p[x]),
    "Multinomial": lambda x, p: stats.multinomial.logpmf(x, x.sum(), p),
    "Dirichlet": lambda x, alpha: stats.dirichlet.logpdf(x, alpha + 0 * x),
    "MultivariateNormal": lambda x, mean, cov: stats.multivariate_normal.logpdf(x, mean + 0 * x, cov),
    "Wishart": stats.wishart.logpdf,
    "InverseWishart": stats.invwishart.logpdf,
}
FUNCTIONS = {"exp": np.exp, "log": np.log, "sqrt": np.sqrt, "dot": np.dot}
FUNCTIONS |= {"sigmoid": special.expit, "softmax": special.softmax, "Phi": special.ndtr}
LAW = re.compile(r"(\w+)(?:\[([^\]]*)\])?(\*\*2)? ~ (\w+)\((.*)\)")


def log_densities(model, values):
    """By the name on the left of each law. Labels are given as places, from 0."""
    found = {}
    for name, indices, square, family, arguments in LAW.findall(model.replace("^", "**").replace(";", "\n")):
        letters, array = re.findall(r"\w+", indices), np.asarray(values[name])
        arguments = compile(f"dict(enumerate([{arguments.replace('p=', '')}]))", "model", "eval")
        names = {**FUNCTIONS, **values, "I": np.eye(array.shape[-1] if array.ndim else 1)}
        found[name] = 0
        for place in product(*map(range, array.shape[: len(letters)])):
            given = eval(arguments, names | dict(zip(letters, place, strict=True))).values()
            found[name] += LOG_DENSITIES[family](array[place] ** 2 if square else array[place], *given)
    return found
