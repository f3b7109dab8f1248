"""Random compositions of family, reparametrisation, prior and bounds: SciPy finds no point above the estimate.

For a long run: DERIVE_TRIALS=2000 pytest tests/test_composed_models.py
"""

import os

import numpy as np
import pytest
from scipy import optimize, special, stats

import derive

LINE, HALF, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
# text with {} for each argument, the range of each argument, SciPy's twin
FAMILIES = [
    ("Bernoulli({})", [UNIT], stats.bernoulli),
    ("Binomial(6, {})", [UNIT], lambda p: stats.binom(6, p)),
    ("Geometric({})", [UNIT], stats.geom),
    ("NegativeBinomial(3, {})", [UNIT], lambda p: stats.nbinom(3, p)),
    ("Poisson({})", [HALF], stats.poisson),
    ("Exponential({})", [HALF], lambda rate: stats.expon(scale=1 / rate)),
    ("Gamma(2.5, {})", [HALF], lambda rate: stats.gamma(2.5, scale=1 / rate)),
    ("Gamma({}, 1)", [HALF], stats.gamma),
    ("Beta({}, 2)", [HALF], lambda a: stats.beta(a, 2)),
    ("Rayleigh({})", [HALF], lambda scale: stats.rayleigh(scale=scale)),
    ("Weibull(1.5, {})", [HALF], lambda scale: stats.weibull_min(1.5, scale=scale)),
    ("Pareto(1, {})", [HALF], stats.pareto),
    ("Pareto({}, 2)", [HALF], lambda minimum: stats.pareto(2, scale=minimum)),
    ("Uniform(0, {})", [HALF], lambda upper: stats.uniform(0, upper)),
    ("Normal(1, {})", [HALF], lambda var: stats.norm(1, np.sqrt(var))),
    ("Normal({}, 2)", [LINE], lambda mean: stats.norm(mean, np.sqrt(2))),
    ("Laplace({}, 1)", [LINE], stats.laplace),
    ("Cauchy({}, 1)", [LINE], stats.cauchy),
    ("Gumbel({}, 1)", [LINE], stats.gumbel_r),
    ("Normal({}, {})", [LINE, HALF], lambda mean, var: stats.norm(mean, np.sqrt(var))),
    ("Laplace({}, {})", [LINE, HALF], stats.laplace),
    ("Logistic({}, {})", [LINE, HALF], stats.logistic),
    ("Gamma({}, {})", [HALF, HALF], lambda shape, rate: stats.gamma(shape, scale=1 / rate)),
    ("Weibull({}, {})", [HALF, HALF], lambda shape, scale: stats.weibull_min(shape, scale=scale)),
    ("Pareto({}, {})", [HALF, HALF], lambda minimum, shape: stats.pareto(shape, scale=minimum)),
]
# the range of an argument -> (its text in t, the function, the range of t)
LINKS = {
    LINE: [("t", lambda t: t, LINE), ("2*t - 1", lambda t: 2 * t - 1, LINE), ("log(t)", np.log, HALF)],
    HALF: [
        ("t", lambda t: t, HALF),
        ("1/t", lambda t: 1 / t, HALF),
        ("exp(t)", np.exp, LINE),
        ("3*t", lambda t: 3 * t, HALF),
        ("sqrt(t)", np.sqrt, HALF),
    ],
    UNIT: [
        ("t", lambda t: t, UNIT),
        ("1 - t", lambda t: 1 - t, UNIT),
        ("sigmoid(t)", special.expit, LINE),
        ("exp(-t)", lambda t: np.exp(-t), HALF),
        ("1/(1 + t)", lambda t: 1 / (1 + t), HALF),
    ],
}
PRIORS = [
    ("Normal(0.5, 0.3)", stats.norm(0.5, np.sqrt(0.3))),
    ("Laplace(0.5, 0.2)", stats.laplace(0.5, 0.2)),
    ("Cauchy(0, 0.1)", stats.cauchy(0, 0.1)),
    ("Gamma(2, 3)", stats.gamma(2, scale=1 / 3)),
    ("Exponential(2)", stats.expon(scale=0.5)),
    ("InverseGamma(2, 1)", stats.invgamma(2)),
    ("Beta(2, 3)", stats.beta(2, 3)),
    ("Uniform(0.2, 0.9)", stats.uniform(0.2, 0.7)),
]
BOUNDS = [(0.3, np.inf), (-np.inf, 0.7), (0.3, 0.7)]


def pick(rng, options):
    return options[rng.integers(len(options))]


def composed(rng):
    """The text of a model, its objective by SciPy, the range of each unknown, and data."""
    template, ranges, twin = pick(rng, FAMILIES)
    names, links = "uv"[: len(ranges)], [pick(rng, LINKS[each]) for each in ranges]
    arguments = [
        text.replace("sqrt", "SQRT").replace("t", name).replace("SQRT", "sqrt")
        for name, (text, *_) in zip(names, links, strict=True)
    ]
    lines, boxes, priors = [f"x[i] ~ {template.format(*arguments)}", f"estimate {', '.join(names)}"], [], []
    for name, (*_, (low, high)) in zip(names, links, strict=True):
        text, prior = pick(rng, PRIORS) if rng.random() < 0.5 else (None, None)
        lower, upper = pick(rng, BOUNDS) if rng.random() < 0.4 else LINE
        lines += [f"{name} ~ {text}"] * bool(prior) + [f"{max(low, lower)} <= {name} <= {min(high, upper)}"]
        boxes.append((max(low, lower), min(high, upper)))
        priors.append(prior)

    def law(point):
        return twin(*(link(t) for (_, link, _), t in zip(links, point, strict=True)))

    x = law(rng.uniform(0.35, 0.65, len(names))).rvs(pick(rng, [4, 9, 30]), random_state=rng)

    def objective(*point):
        point = np.broadcast_arrays(*(np.array(t, float) for t in point))
        fitted = law([t[..., None] for t in point])
        height = (fitted.logpmf if hasattr(fitted.dist, "pmf") else fitted.logpdf)(x).sum(-1)
        height = height + sum(prior.logpdf(t) for prior, t in zip(priors, point, strict=True) if prior)
        inside = np.all([(low <= t) & (t <= high) for (low, high), t in zip(boxes, point, strict=True)], axis=0)
        return np.where(inside & ~np.isnan(height), height, -np.inf)

    return "; ".join(lines), objective, boxes, x


def scipy_maximum(objective, boxes):
    reach = np.geomspace(1e-7, 1e7, 141 if len(boxes) > 1 else 2001)
    axes = [
        np.unique(np.clip(np.r_[-reach, 0, reach, np.linspace(0, 1, 41), 1 - reach[reach < 1]], *box)) for box in boxes
    ]
    grid = [each.ravel() for each in np.meshgrid(*axes)]
    start = [each[objective(*grid).argmax()] for each in grid]
    found = optimize.minimize(lambda point: -objective(*point), start, method="Nelder-Mead", options={"maxfev": 120})
    return found.x, -found.fun


@pytest.mark.parametrize("seed", range(int(os.environ.get("DERIVE_TRIALS", 40))))
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_point_is_higher(seed):
    text, objective, boxes, x = composed(np.random.default_rng(seed))
    d = derive.estimate(text)
    assert d.latex()
    rival, highest = scipy_maximum(objective, boxes)
    try:
        estimate = list(d.function()(x=x).values())
    except derive.NoEstimateError:
        far = [
            np.clip(rival + side * np.maximum(np.abs(rival), 1) * 30 * axis, *np.transpose(boxes))
            for side in (1, -1)
            for axis in np.eye(len(rival))
        ]
        runs_off = any(np.any(point != rival) and objective(*point) >= highest - 1e-5 for point in far)
        assert runs_off or np.any(np.abs(rival) < 1e-6) or np.any(np.abs(rival) > 1e5) or highest == -np.inf, (
            text,
            x,
            rival,
        )
        return
    nearby = np.meshgrid(*(value + np.array([0, 1e-10, -1e-10]) * max(abs(value), 1e-3) for value in estimate))
    assert objective(*nearby).max() >= highest - 1e-6, (text, x, estimate, rival)
