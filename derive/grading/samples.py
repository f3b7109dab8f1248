"""The data sets on which answers are judged, each with its true estimates. They are drawn once for a derivation."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Best, all_of, symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import find, slack
from derive.errors import DeriveError
from derive.grading.nodes import CONSTANT, EITHER_SIGN, LOST, Rate
from derive.inference.points import SamplePoints
from derive.model.model import base_of
from derive.model.worlds import Sampler, satisfied

if TYPE_CHECKING:
    from derive.scalar_derivation import ScalarDerivation

Values = dict[sp.Basic, Any]
Mask = Any  # booleans, one for each world or point
# (the sizes of the samples, whether values are extreme). The first is small and rounded, for counterexamples.
PLANS = (((3, 2), False), ((7, 5), False), ((6, 9), True), ((24, 17), True))
COUNT, FEW = 40, 12


class Batch:
    """Data sets of one size. `values` also hold the statistics, the estimates and the parameters that drew them."""

    def __init__(self, derivation: "ScalarDerivation", values: Values, count: int) -> None:
        self.derivation, self.model, self.count = derivation, derivation.model, count
        self.objective = derivation.objective.problem.objective
        self.hats = derivation.solution.hats
        firsts = {sp.Symbol(letter): np.ones(1) for letter in ("i", "j", *map(str, self.model.sizes))}
        self.values = {
            **firsts,
            CONSTANT: np.full(1, 1.37),
            EITHER_SIGN: np.ones(1),
            LOST: np.arange(count) % 2.0,
            **values,
        }
        # Without data, an estimate is one number for all the worlds.
        self.values |= {hat: values[hat] + np.zeros(count) for hat in self.hats.values()}
        self.best = {unknown: self.values[hat] for unknown, hat in self.hats.items()}

    def of(self, expr: sp.Basic, at: Mapping[Any, Any] | None = None, rank: int = 1) -> Array:
        """The value in each world; nan if it needs what this batch does not have."""
        try:
            value = evaluate(expr, {**self.values, **at} if at else self.values, rank)
        except (KeyError, IndexError, ValueError, OverflowError):
            value = np.full(1, np.nan)
        return value + np.zeros(self.count)

    def allows(self, point: Mapping[Any, Any], rank: int = 1) -> Array:
        allowed = self.of(all_of(*self.derivation.objective.problem.constraints), point, rank) == 1
        for unknown in self.model.sought:
            value = point[unknown]
            if unknown in self.model.choices:
                allowed = allowed & np.isin(
                    np.round(value, 9), [round(float(v), 9) for v in self.model.choices[unknown]]
                )
            elif unknown in self.model.integers:
                allowed = allowed & (np.abs(value - np.round(value)) < 1e-6)
        return allowed

    @cached_property
    def points(self) -> Values:
        """Values of the unknowns around those that drew the data, along a first axis."""
        random, points = np.random.default_rng(0), {}
        for unknown in self.model.sought:
            start = self.values[unknown] + np.zeros(self.count)
            moves = random.uniform(-1, 1, (6, self.count)) * np.array([[0], [0.02], [0.1], [0.3], [0.3], [0.6]])
            points[unknown] = start * (1 + moves)
            if unknown in self.model.choices:
                points[unknown] = random.choice([float(value) for value in self.model.choices[unknown]], moves.shape)
            elif unknown in self.model.integers:
                points[unknown] = start + np.ceil(8 * np.abs(moves))
        return points

    @cached_property
    def inside(self) -> Mask:
        return self.allows(self.points, 2) & np.isfinite(self.of(self.objective, self.points, 2))

    @cached_property
    def nearby(self) -> Values:
        """Two points close to the estimate, which set the scale for `is zero there`."""
        moves = np.random.default_rng(1).uniform(0.5, 1, (len(self.best), 1, 1)) * np.array([[0.02], [-0.02]])
        return {
            u: best + move * (np.abs(best) + 0.01) for (u, best), move in zip(self.best.items(), moves, strict=True)
        }

    def vanishes(self, expr: sp.Expr, at: Mapping[Any, Any] | None = None) -> Array:
        """Where the expression is zero at the estimate."""
        near = self.nearby | {self.hats[unknown]: value for unknown, value in self.nearby.items()}
        scale = np.fmax.reduce(np.abs(self.of(expr, {**near, **(at or {})}, 2) + np.zeros((2, 1))))
        return np.abs(self.of(expr, {**self.best, **(at or {})})) <= 1e-3 * np.nan_to_num(scale, posinf=0) + 1e-11

    @cached_property
    def interior(self) -> Mask:
        """Where the estimate is a root of every score."""
        flat = [self.vanishes(Rate(self.objective, u)) for u in self.best if not self.model.is_discrete(u)]
        return np.all(flat, 0) if flat else np.zeros(self.count, bool)

    @cached_property
    def branches(self) -> list[Mask]:
        """The worlds, parted by the branch that the estimator takes in them."""
        formulas = sp.Tuple(*(self.derivation.solution.definitions.get(hat, hat) for hat in self.hats.values()))
        tests = [self.of(pair.cond) == 1 for node in find(formulas, sp.Piecewise) for pair in node.args]
        for node in find(formulas, (sp.Max, sp.Min, Best)):
            tests += [self.of(node) == self.of(option) for option in node.args[2 if isinstance(node, Best) else 0 :]]
        codes = sum((test * 2**at for at, test in enumerate(tests[:40])), np.zeros(self.count))
        return [codes == code for code in np.unique(codes)]


class Samples:
    def __init__(self, derivation: "ScalarDerivation", pinned: Values | None = None) -> None:
        self.derivation, self.model, self.pinned = derivation, derivation.model, pinned or {}
        drawn = [self._drawn(seed, sizes, wide, {}) for seed, (sizes, wide) in enumerate(PLANS)]
        edges = [self._drawn(9, (7, 5), False, edge) for edge in self._edges()]
        self.batches = [batch for batch in (*drawn, *edges) if batch]
        self.moderate = [batch for batch in (drawn[1], *edges, drawn[2]) if batch] or self.batches
        if not self.batches:
            raise DeriveError("no sample from this model has an estimate, so answers to it cannot be judged")

    def _edges(self) -> Iterator[Values]:
        """Parameters just inside each stated bound, so that the data often fall beyond it."""
        usual = Sampler(self.model, count=1, given=self.pinned).parameters() if self.model.stated else {}
        for condition in self.model.stated:
            held = symbols_in(condition)
            unknown = next((unknown for unknown in self.model.sought if unknown in held), None)
            if unknown and held <= usual.keys() and not self.model.is_discrete(condition):
                others = {name: usual[name] for name in held}
                low, high = (
                    float(evaluate(slack(condition), others | {unknown: np.full(1, at)})[0]) for at in (0.0, 1.0)
                )
                if np.isfinite(high - low) and high != low:
                    root = low / (low - high)
                    yield others | {
                        unknown: np.full(1, root + np.sign(high - low) * (1e-6 * abs(root) + 0.02 * (root == 0)))
                    }

    def _drawn(self, seed: int, sizes: tuple[int, ...], wide: bool, given: Values) -> Batch | None:
        count = COUNT if self.derivation.kind == "closed" else FEW
        try:
            values = Sampler(self.model, seed, count, sizes, wide, {**self.pinned, **given}).worlds()
        except DeriveError:
            return None
        values = {name: value for name, value in values.items() if name not in self.model.statistics}
        if seed == 0:
            values = {name: value if name in self.pinned else _rounded(value) for name, value in values.items()}
        valid = satisfied(self.model.conditions, self.model, with_statistics(self.derivation, values))
        values = with_estimates(self.derivation, _spread(values, count, self.model.sizes.values()))
        probe = Batch(self.derivation, values, count)
        needs = all_of(*(need.condition for need in self.derivation.solution.needs))
        valid = valid & (probe.of(needs) == 1) & np.isfinite(sum(probe.best.values())) & _is_sound(probe)
        kept = {
            name: value[..., valid] if np.shape(value)[-1:] == (count,) else value for name, value in values.items()
        }
        return Batch(self.derivation, kept, int(valid.sum())) if valid.any() else None


def _is_sound(batch: Batch) -> Array:
    """Without the data sets that have an estimate only through rounding, or whose product would overflow."""
    margins = [
        slack(need.condition) for need in batch.derivation.solution.needs if isinstance(need.condition, (sp.Gt, sp.Lt))
    ]
    sizes = [np.abs(batch.values[entry.base]) for entry in batch.model.data]
    is_moderate = [((size == 0) | (size > 1e-7) & (size < 1e7)).all(0) for size in sizes]
    return np.all([np.ones(batch.count, bool), *is_moderate, *(batch.of(margin) > 1e-9 for margin in margins)], 0)


def _rounded(value: Array) -> Array:
    with np.errstate(all="ignore"):
        return np.where(np.abs(value) > 0.1, np.round(value, 1), np.round(value, 2))


def _spread(values: Values, count: int, sizes: Any) -> Values:
    return {name: value if name in sizes else value + np.zeros(count) for name, value in values.items()}


def with_statistics(derivation: "ScalarDerivation", values: Values) -> Values:
    return SamplePoints(values, derivation.model.statistics).with_definitions()


def inputs_of(derivation: "ScalarDerivation", values: Values) -> dict[str, Array]:
    """The keywords of the estimator, for a batch."""
    model = derivation.model
    numbers = {name.name: values[name] for name in (*model.singles, *model.known)}
    return {entry.base.name: values[base_of(entry)].T for entry in model.data} | numbers


def with_estimates(derivation: "ScalarDerivation", values: Values) -> Values:
    """The values, with every statistic and estimate of the derivation."""
    model, solution = derivation.model, derivation.solution
    worlds = SamplePoints(dict(values.items()), solution.definitions)
    if solution.search:
        found = derivation.function(on_error="nan")(**inputs_of(derivation, values))
        worlds.values |= estimates_as_values(derivation, found)
    best = {unknown: worlds.of(hat) for unknown, hat in solution.hats.items()}
    reports = {sp.Symbol(f"{name}_hat"): worlds.of(formula, best) for name, formula in model.reports.items()}
    return worlds.with_definitions() | reports


def estimates_as_values(derivation: "ScalarDerivation", found: Mapping[str, Any]) -> Values:
    model = derivation.model
    powers = {unknown: 2 if unknown in model.squares else 1 for unknown in model.sought}
    return {hat: np.atleast_1d(found[model.own(u).name]) ** powers[u] for u, hat in derivation.solution.hats.items()}
