"""Random compositions of family, units, link, threshold, prior and bounds: SciPy finds no point above the estimate.

A false "no estimate" is wrong too. A refusal is skipped, and so counted apart.
For a long run: DERIVE_TRIALS=5000 pytest tests/numeric/test_composed_models.py -q -rs
"""

import os
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pytest
from scipy import special, stats

import derive

LINE, HALF, UNIT = (-np.inf, np.inf), (0, np.inf), (0, 1)
# An argument is its range, and the power of the data's unit that it has.
PLACE, SCALE, VARIANCE, RATE, SHAPE, CHANCE = (LINE, 1), (HALF, 1), (HALF, 2), (HALF, -1), (HALF, 0), (UNIT, 0)
# text with {} for each argument and {s} for the unit, the arguments, SciPy's twin and its arguments
FAMILIES = [
    ("Bernoulli({})", [CHANCE], stats.bernoulli, lambda s, p: (p,)),
    ("Binomial(6, {})", [CHANCE], stats.binom, lambda s, p: (6, p)),
    ("Geometric({})", [CHANCE], stats.geom, lambda s, p: (p,)),
    ("NegativeBinomial(3, {})", [CHANCE], stats.nbinom, lambda s, p: (3, p)),
    ("Poisson({})", [SCALE], stats.poisson, lambda s, rate: (rate,)),
    ("Exponential({})", [RATE], stats.expon, lambda s, rate: (0, 1 / rate)),
    ("Gamma(2.5, {})", [RATE], stats.gamma, lambda s, rate: (2.5, 0, 1 / rate)),
    ("Gamma({}, scale={s})", [SHAPE], stats.gamma, lambda s, shape: (shape, 0, s)),
    ("Beta({}, 2)", [SHAPE], stats.beta, lambda s, a: (a, 2)),
    ("Rayleigh({})", [SCALE], stats.rayleigh, lambda s, scale: (0, scale)),
    ("Weibull(1.5, {})", [SCALE], stats.weibull_min, lambda s, scale: (1.5, 0, scale)),
    ("Pareto({s}, {})", [SHAPE], stats.pareto, lambda s, shape: (shape, 0, s)),
    ("Pareto({}, 2)", [SCALE], stats.pareto, lambda s, minimum: (2, 0, minimum)),
    ("Uniform(0, {})", [SCALE], stats.uniform, lambda s, upper: (0, upper)),
    ("Normal({s}, {})", [VARIANCE], stats.norm, lambda s, var: (s, np.sqrt(var))),
    ("Normal({}, {s}^2)", [PLACE], stats.norm, lambda s, mean: (mean, s)),
    ("Laplace({}, {s})", [PLACE], stats.laplace, lambda s, place: (place, s)),
    ("Cauchy({}, {s})", [PLACE], stats.cauchy, lambda s, place: (place, s)),
    ("Gumbel({}, {s})", [PLACE], stats.gumbel_r, lambda s, place: (place, s)),
    ("Normal({}, {})", [PLACE, VARIANCE], stats.norm, lambda s, mean, var: (mean, np.sqrt(var))),
    ("Laplace({}, {})", [PLACE, SCALE], stats.laplace, lambda s, *both: both),
    ("Logistic({}, {})", [PLACE, SCALE], stats.logistic, lambda s, *both: both),
    ("Gamma({}, {})", [SHAPE, RATE], stats.gamma, lambda s, shape, rate: (shape, 0, 1 / rate)),
    ("Weibull({}, {})", [SHAPE, SCALE], stats.weibull_min, lambda s, shape, scale: (shape, 0, scale)),
    ("Pareto({}, {})", [SCALE, SHAPE], stats.pareto, lambda s, minimum, shape: (shape, 0, minimum)),
]
# the range of an argument -> (its text, the function, the range of the unknown)
LINKS = {
    LINE: [("{}", lambda t: t, LINE), ("2*{} - 1", lambda t: 2 * t - 1, LINE), ("log({})", np.log, HALF)],
    HALF: [
        ("{}", lambda t: t, HALF),
        ("1/{}", lambda t: 1 / t, HALF),
        ("exp({})", np.exp, LINE),
        ("3*{}", lambda t: 3 * t, HALF),
        ("sqrt({})", np.sqrt, HALF),
        ("0.2 + max({} - 0.3, 0)", lambda t: 0.2 + np.maximum(t - 0.3, 0), LINE),
    ],
    UNIT: [
        ("{}", lambda t: t, UNIT),
        ("1 - {}", lambda t: 1 - t, UNIT),
        ("sigmoid({})", special.expit, LINE),
        ("exp(-{})", lambda t: np.exp(-t), HALF),
        ("1/(1 + {})", lambda t: 1 / (1 + t), HALF),
    ],
}
# what a covariate z and a threshold k do to an argument
THRESHOLDS = [
    ("cases({a} if z[i] <= {k}, ({a})/3)", lambda a, z, k: np.where(z <= k, a, a / 3)),
    ("({a})*cases(0.5 if z[i] > {k}, 1)", lambda a, z, k: a * np.where(z > k, 0.5, 1)),
    ("({a})/(1 + max(z[i] - {k}, 0)/{unit})", lambda a, z, k: a / (1 + np.maximum(z - k, 0))),
]
# with {} for the unknown's unit; SciPy's twin is for a unit of 1
PRIORS = [
    ("Normal(0.5*{0}, 0.3*{0}^2)", stats.norm(0.5, np.sqrt(0.3))),
    ("Laplace(0.5*{0}, 0.2*{0})", stats.laplace(0.5, 0.2)),
    ("Cauchy(0, 0.1*{0})", stats.cauchy(0, 0.1)),
    ("Gamma(2, 3/{0})", stats.gamma(2, scale=1 / 3)),
    ("Exponential(2/{0})", stats.expon(scale=0.5)),
    ("InverseGamma(2, {0})", stats.invgamma(2)),
    ("Uniform(0.2*{0}, 0.9*{0})", stats.uniform(0.2, 0.7)),
    ("Beta(2, 3)", stats.beta(2, 3)),  # only for a unit of 1
]
BOUNDS = [(0.3, np.inf), (-np.inf, 0.7), (0.3, 0.7)]


@dataclass
class Unknown:
    name: str
    unit: float  # the judge measures it in these
    box: tuple[float, float]
    is_whole: bool
    prior: object = None

    def statements(self):
        low, high = (f"{end * self.unit:.12g}" for end in self.box)
        return [f"{low} <= {self.name} <= {high}", *([f"integer {self.name}"] if self.is_whole else [])]

    def allowed(self, values):
        values = np.clip(values, *self.box)
        return np.unique(np.round(values * self.unit) / self.unit if self.is_whole else values)


@dataclass
class Trial:
    text: str
    inputs: dict
    unknowns: list[Unknown]
    objective: Callable  # of each unknown in its unit

    def highest(self, axes):
        """On a grid."""
        grid = np.meshgrid(*map(Unknown.allowed, self.unknowns, axes))
        values = self.objective(*grid)
        return np.array([each.flat[values.argmax()] for each in grid]), values.max()

    def refined(self, point, reaches):
        for reach in reaches:
            point, value = self.highest([t + max(abs(t), 1e-3) * reach * np.linspace(-1, 1, 9) for t in point])
        return point, value


def pick(rng, options):
    return options[rng.integers(len(options))]


def magnitude(rng):
    """1 as often as not, and otherwise from 1e-6 to 1e6."""
    return float(f"{10 ** rng.uniform(-6, 6):.1g}") if rng.random() < 0.5 else 1.0


def composed(rng):
    template, kinds, twin, arguments_of = pick(rng, FAMILIES)
    scale, count, whole = magnitude(rng), pick(rng, [4, 9, 30]), rng.integers(6)
    texts, functions, unknowns, lines = [], [], [], []
    for at, (span, power) in enumerate(kinds):
        name, (text, link, box) = "uv"[at], pick(rng, LINKS[span])
        unit = pick(rng, [10.0, 100.0, 1e4]) if at == whole else magnitude(rng)
        low, high = pick(rng, BOUNDS) if rng.random() < 0.4 else LINE
        unknowns.append(unknown := Unknown(name, unit, (max(low, box[0]), min(high, box[1])), at == whole))
        if rng.random() < 0.4 and not unknown.is_whole:
            law, unknown.prior = pick(rng, PRIORS if unit == 1 else PRIORS[:-1])
            lines.append(f"{name} ~ {law.format(f'{unit:g}')}")
        text = text.format(name if unit == 1 else f"({name}/{unit:g})")
        texts.append(text if scale**power == 1 else f"{scale:g}^({power})*({text})")
        functions.append(lambda point, at=at, link=link, power=power: scale**power * link(point[at]))

    inputs, truth = {}, list(rng.uniform(0.35, 0.65, len(kinds)))
    if rng.random() < 0.4:
        (text, effect), plain, is_sought = pick(rng, THRESHOLDS), functions[0], len(kinds) == 1 and rng.random() < 0.5
        is_whole = is_sought and whole != 0 and rng.random() < 0.5
        unit = pick(rng, [16.0, 1024.0]) if is_whole else 2.0 ** round(np.log2(magnitude(rng)))  # it scales exactly
        z = rng.integers(0, 32, count) / 16
        inputs["z"] = z * unit
        if is_sought:
            unknowns.append(Unknown("c", unit, (0.25, 1.75) if rng.random() < 0.5 else LINE, is_whole))
            truth.append(1.0)
        texts[0] = text.format(a=texts[0], k="c" if is_sought else repr(unit), unit=repr(unit))
        functions[0] = lambda point: effect(plain(point), z, point[-1] if is_sought else 1)

    def arguments(point):
        return arguments_of(scale, *(function(point) for function in functions))

    inputs["x"] = x = twin.rvs(*arguments(truth), size=count, random_state=rng)

    def objective(*point):
        value = (twin.logpmf if hasattr(twin, "pmf") else twin.logpdf)(x, *arguments([t[..., None] for t in point]))
        value = value.sum(-1)
        for unknown, t in zip(unknowns, point, strict=True):
            inside = (unknown.box[0] - 1e-12 <= t) & (t <= unknown.box[1] + 1e-12)
            value = np.where(inside, value + (unknown.prior.logpdf(t) if unknown.prior else 0), -np.inf)
        return np.where(np.isnan(value), -np.inf, value)

    lines += [line for unknown in unknowns for line in unknown.statements()]
    law, names = template.format(*texts, s=f"{scale:g}"), ", ".join(unknown.name for unknown in unknowns)
    return Trial("; ".join([f"x[i] ~ {law}", f"estimate {names}", *lines]), inputs, unknowns, objective)


def wide_axes(trial):
    reach = np.geomspace(1e-7, 1e7, 29 if len(trial.unknowns) > 1 else 701)
    axis = np.r_[-reach, 0, reach, np.linspace(-1, 2, 31)]
    return [np.r_[np.arange(-2, 66) / 32, -1e7, 1e7] if each.name == "c" else axis for each in trial.unknowns]


def has_no_single_maximum(trial, rival, highest):
    """Whether the top is infinite, lies ever further out, or is reached again well away from the rival."""
    if not np.isfinite(highest) or np.any(abs(rival) > 1e5):
        return True
    for at, (unknown, place) in enumerate(zip(trial.unknowns, rival, strict=True)):
        for other in unknown.allowed(place + max(abs(place), 1) * np.array([-30, -0.3, 0.3, 30])):
            axes = [np.r_[axis, t] for axis, t in zip(wide_axes(trial), rival, strict=True)]
            axes[at] = [other]
            if abs(other - place) > 0.1 and trial.highest(axes)[1] >= highest - 1e-6:
                return True
    nearer = np.where(abs(rival) < 1e-6, rival / 1e6, rival)
    return trial.objective(*nearer) > highest + 0.1


@pytest.mark.parametrize(
    "seed", range(int(os.environ.get("DERIVE_FIRST", 0)), int(os.environ.get("DERIVE_TRIALS", 40)))
)
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_no_point_is_higher(seed):
    trial = composed(np.random.default_rng(seed))
    case = f"{trial.text} with { {name: values.tolist() for name, values in trial.inputs.items()} }"
    rival, highest = trial.refined(trial.highest(wide_axes(trial))[0], np.geomspace(1, 1e-4, 9))
    try:
        d = derive.estimate(trial.text)
        assert d.latex()
        found = d.function()(**trial.inputs)
    except (derive.SearchError, derive.UnsupportedError) as refusal:
        is_apt = has_no_single_maximum(trial, rival, highest)
        pytest.skip(f"{type(refusal).__name__} where there is {'no' if is_apt else 'an'} estimate: {case}")
    except derive.NoEstimateError as error:
        assert has_no_single_maximum(trial, rival, highest), f"{error}, but it is {rival} in units: {case}"
        return
    except derive.DeriveError as error:
        assert highest == -np.inf, f"{error!r}: {case}"
        return
    estimate = np.array([found[each.name] / each.unit for each in trial.unknowns])
    assert all(found[each.name] % 1 == 0 for each in trial.unknowns if each.is_whole), f"{found}: {case}"
    nearby = np.meshgrid(*(t + np.array([0, 1e-10, -1e-10]) * max(abs(t), 1e-3) for t in estimate))
    value, highest = trial.objective(*nearby).max(), max(highest, trial.refined(estimate, [1e-2, 1e-3])[1])
    assert value >= highest - 1e-6 - 1e-9 * abs(highest), f"{estimate} is {highest - value:.3g} below {rival}: {case}"
