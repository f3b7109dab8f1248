"""The data sets on which answers are judged, each with its true estimates. They are drawn once for a derivation."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any
from zlib import crc32

import numpy as np
import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Best, all_of, symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import depends, find, is_inequality, slack, substitute
from derive.errors import DeriveError, ModelError
from derive.grading.judging.batches import extremes, rounding
from derive.grading.judging.batches.rounding import NOISE, Noise, noisy
from derive.grading.judging.constants import branch_tests, constants_in, critical_sizes, nesting
from derive.grading.judging.decimals import rounded_decimals
from derive.grading.judging.key import Values
from derive.grading.nodes import CONSTANT, EITHER_SIGN, LOST, Rate
from derive.inference.points import SamplePoints
from derive.model.landmarks import formulas_of, scales_of
from derive.model.names import base_of
from derive.model.sampling import Sampler, satisfied

if TYPE_CHECKING:
    from derive.derivation import Derivation

Mask = Any  # booleans, one for each sample point
# (the sizes of the samples, whether values are extreme). The first is small and rounded, for counterexamples.
PLANS = (((3, 2), False), ((7, 5), False), ((6, 9), True), ((24, 17), True))
COUNT, WIDE_COUNT, FEW = 40, 48, 12
EXTREME_SIZES = ((1, 2), (2, 1), (16, 13), (125, 4))
MAX_VALUES, MAX_SEARCHED = 2_500_000, 5000  # in one column of a batch
ROOM, SEARCH_ROOM = 50_000, 600  # a batch has as many points as these values fill, and at least two
MAX_TESTS = 12
MAX_KEPT = 20  # sets of batches that answers' own constants called for
OFFSETS = 10.0 ** np.arange(-13, -5)  # relative errors that a searched estimate may have


class Batch:
    """Data sets of one size. `values` also hold the statistics, the estimates and the parameters that drew them."""

    def __init__(self, derivation: "Derivation", values: Values, count: int, is_extreme: bool = False) -> None:
        self.is_extreme = is_extreme
        self._errors: Values = {}
        self._repeats: Values = {}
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
        # Without data, an estimate is one number for all the points.
        self.values |= {hat: values[hat] + np.zeros(count) for hat in self.hats.values()}
        self.best = {unknown: self.values[hat] for unknown, hat in self.hats.items()}

    def of(self, expr: sp.Basic, at: Mapping[Any, Any] | None = None, rank: int = 1) -> Array:
        """The value in each point; nan if it needs what this batch does not have."""
        try:
            value = evaluate(expr, {**self.values, **at} if at else self.values, rank)
        except KeyError as error:
            if not is_missing(error, self.values):
                raise
            value = np.full(1, np.nan)
        return value + np.zeros(self.count)

    def moved_to(self, point: Values) -> Values:
        """The estimates with some changed, both with and without their hats."""
        return self.best | point | {self.hats[unknown]: value for unknown, value in point.items()}

    @property
    def has_data(self) -> bool:
        """An exercise may give only their statistics."""
        model = self.model
        return {*map(base_of, model.data), *model.singles, *model.known} <= self.values.keys()

    @cached_property
    def scores(self) -> dict[sp.Symbol, sp.Expr]:
        return {u: _score(self.objective, u) for u in self.best if not self.model.is_discrete(u)}

    def among(self, kept: Mask) -> "Batch":
        """Only these points, with what is known of their rounding."""
        if kept.all():
            return self
        batch = Batch(self.derivation, in_sample_points(self.values, kept), int(kept.sum()), self.is_extreme)
        batch._repeats, batch._errors = (
            in_sample_points(self._repeats, kept),
            in_sample_points(self._errors, kept),
        )
        return batch

    def _noise(self, seed: int = 0) -> Noise:
        rows = max((len(self.values.get(entry.base, ())) for entry in self.model.data), default=1)
        return Noise(12 if rows < 1000 else 3, self.count, seed)

    def _repeats_in(self, expr: sp.Basic) -> Values:
        """Its statistics and estimates as other roundings give them, along a first axis."""
        for name in symbols_in(expr) - self._repeats.keys():
            if name in self.hats:
                self._repeats[name] = self._repeats_in(self.hats[name])[self.hats[name]]
            elif name in self.derivation.solution.definitions or name in self.hats.values():
                self._repeats[name] = self._repeated(name)
        return {name: self._repeats[name] for name in symbols_in(expr) & self._repeats.keys()}

    def _repeated(self, name: sp.Symbol) -> Array:
        definitions = self.derivation.solution.definitions
        noise = self._noise(crc32(name.name.encode()))  # the same draws, whichever answer asks first
        if name not in definitions:
            [unknown] = [unknown for unknown, hat in self.hats.items() if hat == name]
            return self.best[unknown] + (self._search_error(unknown) if unknown in self.scores else 0) * noise.drawn()
        repeats = self._repeats_in(definitions[name]) | {NOISE: noise}
        value = self.of(noisy(definitions[name]), repeats, 2) + np.zeros(noise.shape)
        return np.where(np.isfinite(value), value, self.of(name))

    def _search_error(self, unknown: sp.Symbol) -> Array:
        """From how far off the score surely points back. The other unknowns are held, so the error may be larger."""
        best = self.best[unknown]
        distances = np.repeat(OFFSETS, 3)[:, None] * np.where(np.abs(best) < 1e-12, 1e-3, np.abs(best))
        points_back = np.ones(distances.shape, bool)
        for side in (1, -1):
            at = self.best | {unknown: best + side * distances, NOISE: Noise(*distances.shape)}
            points_back &= (side * self.of(noisy(self.scores[unknown]), at, 2) < 0) | ~self.allows(at, 2)
        is_sure = points_back.reshape(len(OFFSETS), 3, -1).all(1)
        return 30 * np.where(is_sure, distances[::3], distances[-1]).min(0)

    def error_in(self, expr: sp.Expr, at: Mapping[Any, Any] | None = None) -> tuple[Array, Mask]:
        """A bound on the error of its value at the estimate, and where a part of it overflows or divides by zero."""
        noise, at = self._noise(), dict(at or {})
        value = self.of(expr, self.best | at)
        repeats = self.of(noisy(expr), self._repeats_in(expr) | {**at, NOISE: noise}, 2) + np.zeros(noise.shape)
        error = rounding.spread(value, repeats) + self.error_of_decimals(expr, at)
        is_undecided = ~np.isfinite(value) & np.isfinite(repeats).any(0)  # the root or inverse of mere rounding
        return error, noise.is_lost | is_undecided

    def error_of_decimals(self, expr: sp.Expr, at: Mapping[Any, Any], is_arithmetic: bool = False) -> Array:
        """How far its value at the estimate may be off because its decimals were rounded."""
        error, at = np.zeros(self.count), {**self.best, **at}
        for decimal, other in rounded_decimals(expr, formulas_of(self.model), is_arithmetic).items():
            error += np.nan_to_num(np.abs(self.of(substitute(expr, {decimal: other}), at) - self.of(expr, at)))
        return error

    def own_error(self, expr: sp.Expr) -> Array:
        """For a formula of the derivation, which serves every answer."""
        if expr not in self._errors:
            self._errors[expr] = self.error_in(expr)[0]
        return self._errors[expr]

    def is_zero(self, expr: sp.Expr, at: Mapping[Any, Any] | None = None) -> Mask:
        """At the estimate, but for rounding."""
        return np.abs(self.of(expr, {**self.best, **(at or {})})) <= self.error_in(expr, at)[0]

    @cached_property
    def stationary(self) -> Mask:
        """As `interior`, but exact at every scale."""
        return np.all([np.full(self.count, bool(self.scores)), *map(self.is_zero, self.scores.values())], 0)

    def allows(self, point: Mapping[Any, Any], rank: int = 1) -> Mask:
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

    def vanishes(self, expr: sp.Expr, at: Mapping[Any, Any] | None = None, error: Any = 0) -> Array:
        """Where the expression is zero at the estimate. The `error` counts only while it leaves a root close by."""
        near = self.nearby | {self.hats[unknown]: value for unknown, value in self.nearby.items()}
        scale = np.fmax.reduce(np.abs(self.of(expr, {**near, **(at or {})}, 2) + np.zeros((2, 1))))
        value, scale = np.abs(self.of(expr, {**self.best, **(at or {})})), np.nan_to_num(scale, posinf=0)
        return value <= np.maximum(1e-3 * scale, np.minimum(error, 5 * (scale - value))) + 1e-11

    @cached_property
    def interior(self) -> Mask:
        """Where the estimate is a root of every score."""
        flat = [self.vanishes(Rate(self.objective, u)) for u in self.best if not self.model.is_discrete(u)]
        return np.all(flat, 0) if flat else np.zeros(self.count, bool)

    @cached_property
    def branches(self) -> list[Mask]:
        """The points, parted by the branch that the estimator takes in them."""
        formulas = sp.Tuple(*(self.derivation.solution.definitions.get(hat, hat) for hat in self.hats.values()))
        tests = [self.of(pair.cond) == 1 for node in find(formulas, sp.Piecewise) for pair in node.args]
        for node in find(formulas, (sp.Max, sp.Min, Best)):
            tests += [self.of(node) == self.of(option) for option in node.args[2 if isinstance(node, Best) else 0 :]]
        codes = sum((test * 2**at for at, test in enumerate(tests[:40])), np.zeros(self.count))
        return [codes == code for code in np.unique(codes)]


def is_missing(error: KeyError, values: Values) -> bool:
    """Whether it is the evaluator's report of a name without a value."""
    return all(isinstance(name, sp.Symbol) and name not in values for name in error.args) and bool(error.args)


@sp.cacheit
def _score(objective: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    return derivative(objective, unknown)


class Samples:
    def __init__(self, derivation: "Derivation", pinned: Values | None = None) -> None:
        self.derivation, self.model, self.pinned = derivation, derivation.model, pinned or {}
        drawn = [self._drawn(seed, sizes, wide, {}) for seed, (sizes, wide) in enumerate(PLANS)]
        edges = [self._drawn(9, (7, 5), False, edge) for edge in self._edges()]
        self.batches = [batch for batch in (*drawn, *edges) if batch]
        self.moderate = [batch for batch in (drawn[1], *edges, drawn[2]) if batch] or self.batches
        if not self.batches:
            raise DeriveError("no sample from this model has an estimate, so answers to it cannot be judged")
        self._extreme: dict[tuple, list[Batch]] = {}

    def for_answer(self, formula: sp.Expr) -> Iterator[Batch]:
        """The readable ones first; then extremes for the model; then those that the answer's own constants call for."""
        yield from self.batches
        yield from self._extremes((), EXTREME_SIZES)
        yield from self._at_own_branches
        constants, has_branches = constants_in(formula), bool(branch_tests(formula))
        own = tuple(sorted(set(constants) - {1.0, *constants_in(formulas_of(self.model))}))
        sizes = critical_sizes(formula, self.model.sizes.values())
        if has_branches and constants and self.model.sizes:  # a count may have to pass the constant
            sizes.add(int(min(3 * max(constants[-1], 1 / constants[0]) + 1, self.largest_size(formula) // 20)))
        sizes = {size for size in sizes if 2 < size <= self.largest_size(formula)}
        if own and (has_branches or scales_of(sp.Tuple(), own)):
            yield from self._extremes(own, EXTREME_SIZES)
            yield from self._at_branches(formula, own)
        for size in sorted(sizes):
            yield from self._extremes(own, ((size, size),), nesting(formula))

    @cached_property
    def _at_own_branches(self) -> list[Batch]:
        return self._at_branches(sp.Tuple(*self.derivation.solution.definitions.values()), ())

    def _at_branches(self, formula: sp.Basic, constants: tuple[float, ...]) -> list[Batch]:
        """Data at every distance from where the formula changes branch, however narrow a branch is."""
        tests = branch_tests(formula)
        if not tests or self.derivation.kind != "closed":
            return []

        def outcomes(values: Values, count: int) -> Array:
            batch = Batch(self.derivation, with_estimates(self.derivation, values), count)
            return np.array([batch.of(test, batch.best) for test in tests[:MAX_TESTS]])

        found = []
        for batch in self._extremes(constants, EXTREME_SIZES)[-2:]:
            values, count = extremes.near_crossings(self.model, batch.values, batch.count, outcomes)
            found.append(self._possible(values, count) if count else None)
        return [batch for batch in found if batch]

    def largest_size(self, formula: sp.Expr) -> int:
        most = MAX_VALUES if self.derivation.kind == "closed" else MAX_SEARCHED
        return int(most ** (1 / max(nesting(formula), 1)))

    def _extremes(
        self, constants: tuple[float, ...], plans: tuple[tuple[int, int], ...], depth: int = 1
    ) -> list[Batch]:
        if (constants, plans, depth) in self._extreme:
            return self._extreme[constants, plans, depth]
        model, is_closed = self.model, self.derivation.kind == "closed"
        pool, count = self._pool(WIDE_COUNT if is_closed else FEW, constants)
        least = 1 if is_closed else 2  # the function takes no batch of single values
        each_size = [
            {
                size: int(self.pinned.get(size, [max(plan[at % 2], least)])[0])
                for at, size in enumerate(model.sizes.values())
            }
            for plan in plans
        ]
        batches = []
        for at, sizes in enumerate(each_size):
            if count and sizes not in each_size[:at]:
                room = (ROOM if is_closed else SEARCH_ROOM) // max(sizes.values(), default=1) ** depth
                kept = min(max(room, 2), count)
                batches.append(self._possible(extremes.resized(model, pool, sizes, kept), kept))
        found = [batch for batch in batches if batch]
        if len(self._extreme) < MAX_KEPT and max(map(max, plans)) < MAX_SEARCHED:
            self._extreme[constants, plans, depth] = found
        return found

    def _pool(self, count: int, constants: tuple[float, ...]) -> tuple[Values, int]:
        """Wide draws, then other data that are possible; and how many points that makes."""
        model = self.model
        known = {name: value for name, value in self.pinned.items() if name in model.known}
        try:
            drawn = Sampler(model, 5, count, (16, 13), True, known, constants).sample_points()
        except ModelError:
            return {}, 0
        drawn = {name: value for name, value in drawn.items() if name not in model.statistics}
        values = extremes.with_other_data(model, _spread(drawn, count, model.sizes.values()), count, list(constants))
        is_valid = self._in_support(values, count * extremes.COPIES)
        return in_sample_points(values, is_valid), int(is_valid.sum())

    def _in_support(self, values: Values, count: int) -> Mask:
        model = self.model
        conditions = [each for each in model.conditions if not depends(each, model.sought)]
        return satisfied(conditions, model, with_statistics(self.derivation, values)) & np.ones(count, bool)

    def _possible(self, values: Values, count: int) -> Batch | None:
        """The points whose data some value of the unknowns can produce, and that surely have an estimate."""
        derivation, is_valid = self.derivation, self._in_support(values, count)
        if not is_valid.any():
            return None
        values = with_estimates(derivation, in_sample_points(values, is_valid))
        probe = Batch(derivation, values, int(is_valid.sum()), True)
        is_valid = np.isfinite(sum(probe.best.values()))
        if derivation.kind == "closed":  # a search finds nothing where the data are impossible
            is_valid &= np.isfinite(probe.of(probe.objective, probe.best))
        for margin in map(slack, filter(is_inequality, derivation.objective.problem.constraints)):
            if (is_outside := is_valid & ~(probe.of(margin, probe.best) >= 0)).any():
                is_valid[is_outside] = probe.among(is_outside).is_zero(margin)  # an estimate may be on an edge
        for need in derivation.solution.needs:
            is_valid &= probe.of(need.condition) == 1
            if isinstance(need.condition, (sp.Gt, sp.Lt)):
                is_valid &= ~probe.is_zero(slack(need.condition))
        return probe.among(is_valid) if is_valid.any() else None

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
            values = Sampler(self.model, seed, count, sizes, wide, {**self.pinned, **given}).sample_points()
        except ModelError:  # no values meet its conditions
            return None
        values = {name: value for name, value in values.items() if name not in self.model.statistics}
        if seed == 0:
            values = {name: value if name in self.pinned else _rounded(value) for name, value in values.items()}
        valid = satisfied(self.model.conditions, self.model, with_statistics(self.derivation, values))
        values = with_estimates(self.derivation, _spread(values, count, self.model.sizes.values()))
        probe = Batch(self.derivation, values, count)
        needs = all_of(*(need.condition for need in self.derivation.solution.needs))
        valid = valid & (probe.of(needs) == 1) & np.isfinite(sum(probe.best.values())) & _is_sound(probe)
        return Batch(self.derivation, in_sample_points(values, valid), int(valid.sum())) if valid.any() else None


def in_sample_points(values: Values, kept: Mask) -> Values:
    return {name: each[..., kept] if np.shape(each)[-1:] == kept.shape else each for name, each in values.items()}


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


def with_statistics(derivation: "Derivation", values: Values) -> Values:
    return SamplePoints(values, derivation.model.statistics).with_definitions()


def inputs_of(derivation: "Derivation", values: Values) -> dict[str, Array]:
    """The keywords of the estimator, for a batch."""
    model = derivation.model
    numbers = {name.name: values[name] for name in (*model.singles, *model.known)}
    return {entry.base.name: values[base_of(entry)].T for entry in model.data} | numbers


def with_estimates(derivation: "Derivation", values: Values) -> Values:
    """The values, with every statistic and estimate of the derivation."""
    model, solution = derivation.model, derivation.solution
    sample_points = SamplePoints(dict(values.items()), solution.definitions)
    if solution.search:
        found = derivation.function(on_error="nan")(**inputs_of(derivation, values))
        sample_points.values |= estimates_as_values(derivation, found)
    best = {unknown: sample_points.of(hat) for unknown, hat in solution.hats.items()}
    reports = {sp.Symbol(f"{name}_hat"): sample_points.of(formula, best) for name, formula in model.reports.items()}
    return sample_points.with_definitions() | reports


def estimates_as_values(derivation: "Derivation", found: Mapping[str, Any]) -> Values:
    model = derivation.model
    powers = {unknown: 2 if unknown in model.squares else 1 for unknown in model.sought}
    return {hat: np.atleast_1d(found[model.own(u).name]) ** powers[u] for u, hat in derivation.solution.hats.items()}
