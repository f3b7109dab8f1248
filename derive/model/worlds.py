"""Seeded samples from a model: values for its symbols, and data drawn from its densities.

The values are laid out as `algebra.evaluate` wants them, with a last axis of worlds.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import sympy as sp

from derive.algebra.evaluate import Values, evaluate, evaluate_log
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.quadrature import Array, grid
from derive.algebra.terms import depends, find, slack, substitute
from derive.errors import ModelError
from derive.model.distributions import Distribution
from derive.model.model import Model, base_of, in_drawing_order

SIZES = (7, 5, 6, 9)
ROUNDS = 6


def indexed(model: Model, values: Values) -> dict[sp.Basic, Array]:
    """The values, with every index running along a first axis: evaluate with rank 2."""
    return {**values, **{index: np.arange(1.0, values[size][0] + 1)[:, None] for index, size in model.sizes.items()}}


def satisfied(conditions: Iterable[sp.Basic], model: Model, values: Values) -> Array:
    """In which worlds the conditions hold, for every observation."""
    holds, values = np.ones(1, bool), indexed(model, values)
    for condition in conditions:
        holds = holds & np.atleast_2d(evaluate(condition, values, 2)).all(0)
    return holds


def nodes_of(law: Distribution, values: Values) -> tuple[Array, Array]:
    """Nodes and weights that cover the support, of shape (nodes, n or 1, worlds), for indexed values."""
    x = law.variable
    if law.table:
        points = np.array([float(value) for value, _ in law.table])[:, None, None]
        return points, np.ones_like(points)
    turns = [node.args[0] for node in find(law.density, sp.Abs)]
    turns += [node.lhs - node.rhs for node in find(law.density, sp.Rel)]
    kinks = [np.nan_to_num(_line(turn, x, values)[0]) for turn in turns]

    def height(points: Array) -> Array:
        return evaluate_log(law.density, {**values, x: points}, 3) + np.zeros_like(points)

    points, weights = grid(height, *_range(x, law.support, values), kinks, law.discrete)
    for condition in law.support:
        weights = weights * evaluate(condition, {**values, x: points}, 3)
    return points, weights


def _line(expr: sp.Expr, symbol: sp.Expr, values: Values) -> tuple[Array, Array]:
    """The root and the slope of an expression that is linear in the symbol; nan for any other."""
    at_0, at_1, at_3 = (evaluate(expr, {**values, symbol: np.float64(point)}, 2) for point in (0, 1, 3))
    with np.errstate(all="ignore"):
        slope = np.where(np.abs(at_3 - 3 * at_1 + 2 * at_0) <= 1e-9 * np.abs(at_1 - at_0), at_1 - at_0, np.nan)
        return -at_0 / slope, np.where(np.isfinite(slope), slope, np.nan)


def _range(symbol: sp.Expr, conditions: Iterable[sp.Basic], values: Values) -> tuple[Array, Array]:
    lower, upper = np.full((1, 1), -np.inf), np.full((1, 1), np.inf)
    for condition in conditions:
        root, slope = _line(slack(condition), symbol, values)
        lower = np.where(slope > 0, np.maximum(lower, root), lower)
        upper = np.where(slope < 0, np.minimum(upper, root), upper)
    return lower, upper


@dataclass
class Sampler:
    """`wide` also tries values that are very large, very small or close to an edge. `given` values are kept."""

    model: Model
    seed: int = 0
    count: int = 6
    sizes: tuple[int, ...] = SIZES
    wide: bool = False
    given: Mapping[sp.Basic, Array] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.random = np.random.default_rng(self.seed)
        self.nodes: dict[sp.Expr, tuple[Array, Array]] = {}  # from which each observation was drawn

    def worlds(self) -> dict[sp.Basic, Array]:
        values = self.parameters()
        for law in in_drawing_order([law for law in self.model.observations if base_of(law.variable) not in values]):
            values[base_of(law.variable)] = self._data(law, values)
        self._add_statistics(values)
        return values

    def parameters(self) -> dict[sp.Basic, Array]:
        """Everything but the observations, within the conditions of the model."""
        model = self.model
        conditions = [each for each in model.conditions if not depends(each, model.observed - self.given.keys())]
        for attempt in range(ROUNDS):
            values = self._proposal(conditions, self.count * 3**attempt)
            valid = np.flatnonzero(satisfied(conditions, model, values) & np.ones(self.count * 3**attempt, bool))
            if len(valid) >= self.count or (len(valid) and attempt == ROUNDS - 1):
                kept = np.resize(valid, self.count)
                return {name: value[..., kept] if value.shape[-1] > 1 else value for name, value in values.items()}
        raise ModelError(
            "found no values that meet all the conditions of the model", hint="check that its bounds agree"
        )

    def _proposal(self, conditions: list[sp.Basic], count: int) -> dict[sp.Basic, Array]:
        model = self.model
        values = {
            size: np.array([float(self.sizes[at % len(self.sizes)])]) for at, size in enumerate(model.sizes.values())
        }
        values |= self.given
        covariates = [entry for entry in model.data if entry.base not in model.observed]
        for symbol in [*model.known, *covariates, *model.sought]:
            self._add_statistics(values)
            if base_of(symbol) not in values:
                ready = [
                    each
                    for each in conditions
                    if symbols_in(each) - values.keys() - model.sizes.keys() == {base_of(symbol)}
                ]
                lower, upper = _range(symbol, ready, indexed(model, values))
                if isinstance(symbol, Entry):
                    shape = (int(values[model.sizes[symbol.indices[0]]][0]), count)
                else:
                    lower, upper, shape = lower.max(0), upper.min(0), (count,)  # type: ignore[assignment]
                values[base_of(symbol)] = self._between(symbol, lower, upper, shape, count > 3 * self.count)
        return values

    def _add_statistics(self, values: dict[sp.Basic, Array]) -> None:
        for name, definition in self.model.statistics.items():
            if name not in values and symbols_in(definition) <= values.keys():
                values[name] = evaluate(definition, values)

    def _between(self, symbol: sp.Expr, lower: Array, upper: Array, shape: tuple[int, ...], hard: bool) -> Array:
        random = self.random
        if symbol in self.model.choices:
            return random.choice([float(value) for value in self.model.choices[symbol]], shape)
        margin, octaves = (0.002, 6) if self.wide or hard else (0.15, 1.3)
        share = random.uniform(margin, 1 - margin, shape)
        reach = 1.2 * 2 ** random.uniform(-octaves, octaves, shape)
        if hard:  # some worlds have only small values, as where many probabilities share a total of 1
            small = 0.5 ** (np.arange(shape[-1]) % 3 * 4)
            share, reach = share * small, reach * small
        free = reach * np.where(random.random(shape) < 0.3, -1, 1)
        if symbol in self.model.integers:
            lower, upper, reach, free = np.ceil(lower) - 0.5, np.floor(upper) + 0.5, 1 + 4 * reach, 4 * free
        with np.errstate(invalid="ignore"):
            bounded = np.where(
                np.isinf(upper),
                lower + reach,
                np.where(np.isinf(lower), upper - reach, lower + share * (upper - lower)),
            )
        value: Array = np.where(np.isinf(lower) & np.isinf(upper), free, bounded)
        for mark in self._marks(symbol):  # so that a case such as `g[i] == 1` is seen
            value = np.where((random.random(shape) < 0.4) & (lower <= mark) & (mark <= upper), mark, value)
        return np.round(value) if symbol in self.model.integers else value

    def _marks(self, symbol: sp.Expr) -> list[float]:
        tests = (each for law in self.model.observations for each in find(law.density, (sp.Eq, sp.Ne)))
        return [float(each.rhs) for each in tests if each.lhs == symbol and each.rhs.is_Number]

    def _data(self, law: Distribution, values: Values) -> Array:
        """Invert the distribution function on the nodes. A censored value is drawn as if it had been seen."""
        seen = {flag: sp.S.One for _, flag in law.flags}
        law = law.mapped(lambda part: substitute(part, seen)) if seen else law
        values = indexed(self.model, values)
        points, weights = self.nodes[law.variable] = nodes_of(law, values)
        heights = evaluate_log(law.density, {**values, law.variable: points}, 3)
        inside = (weights > 0) & np.isfinite(heights)
        heights = np.where(inside, heights, -np.inf)
        with np.errstate(invalid="ignore"):
            cumulative = np.cumsum(np.exp(heights - heights.max(0)) * weights, axis=0)
        index = self.model.index_of(law.variable)
        shape = (1 if index is None else int(values[self.model.sizes[index]][0]), self.count)
        places = (cumulative < self.random.uniform(0.003, 0.997, shape) * cumulative[-1]).sum(0, keepdims=True)
        points, inside = np.broadcast_to(points, (len(points), *shape)), np.broadcast_to(inside, (len(points), *shape))
        drawn = np.take_along_axis(points, places, 0)[0]
        if not law.discrete:  # spread the draws between the nodes, so that none are tied
            near = np.clip(places + self.random.choice([-1, 1], shape), 0, len(points) - 1)
            step = np.where(np.take_along_axis(inside, near, 0), np.take_along_axis(points, near, 0) - drawn, 0)[0]
            drawn = drawn + self.random.uniform(0, 0.5, shape) * step
        return drawn[0] if index is None else drawn
