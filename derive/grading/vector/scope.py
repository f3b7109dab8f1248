"""The value of a text's formulas on the samples, with the student's own names."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np
import sympy as sp

from derive.algebra.nodes import Binder, symbols_in
from derive.algebra.terms import find
from derive.algebra.vector.nodes import Table, over
from derive.algebra.vector.shapes import NoValue
from derive.algebra.vector.value import METER
from derive.grading.nodes import Opaque
from derive.grading.reading.statements import Work
from derive.grading.vector.nodes import IDENTITY, MAX_INDICES, ONES, NotFinite, Slope, extent, free_indices, sized
from derive.grading.vector.question import Sample, Values, VectorKey
from derive.grading.vector.reading.definitions import VectorDefinitions
from derive.inference.points import ArrayPoint

MAX_WORK = 2_500_000  # nodes worked out; our longest notes take a quarter of it


class TooMuchWork(Exception):
    pass


class Budget:
    """For all the readings of one text."""

    spent = 0

    def spend(self, formula: sp.Expr, times: int = 1) -> None:
        self.spent += times * (_nodes(formula) + 3)
        if self.spent > MAX_WORK:
            raise TooMuchWork


class Scope:
    def __init__(self, key: VectorKey, work: Work, budget: Budget) -> None:
        self.key, self.work, self.budget = key, work, budget
        self.arrays = cast(VectorDefinitions, work.definitions).arrays
        self.definitions = key.definitions | {name: array.definition for name, array in self.arrays.items()}
        self.chosen: Values = {}  # values for names that the text leaves open
        self._judges: dict[Sample, ArrayPoint] = {}
        self._values: dict[tuple, Any] = {}  # lines are tried in many ways at the same few points
        self._rests_on: dict[sp.Basic, frozenset[sp.Symbol]] = {}

    def define(self, name: sp.Symbol, formula: sp.Expr) -> None:
        self.definitions[name], self._judges, self._values, self._rests_on = formula, {}, {}, {}

    def rests_on(self, formula: sp.Basic) -> frozenset[sp.Symbol]:
        """Its names, and those in their definitions."""
        if formula not in self._rests_on:
            held = self._rests_on[formula] = symbols_in(formula)
            self._rests_on[formula] = held.union(
                *(self.rests_on(self.definitions[name]) for name in held if name in self.definitions)
            )
        return self._rests_on[formula]

    def unknowns_in(self, formula: sp.Basic) -> list[sp.Symbol]:
        return [unknown for unknown in self.key.hats if unknown in self.rests_on(formula)]

    def estimated_in(self, formula: sp.Basic) -> list[sp.Symbol]:
        """The unknowns that it holds, with or without a hat."""
        return [unknown for unknown, hat in self.key.hats.items() if {unknown, hat} & self.rests_on(formula)]

    def has_data(self, formula: sp.Basic) -> bool:
        return bool(self.rests_on(formula) & self.key.words.observed)

    def indices_in(self, formula: sp.Basic) -> list[sp.Symbol]:
        return free_indices(formula, self.key.words.symbols)

    def strangers_in(self, formula: sp.Expr) -> set[sp.Symbol]:
        """The names that have no value, and are no index."""
        labels = {name for node in find(formula, Opaque) for name in symbols_in(node.args[0])}
        known = {*self.key.sample_points[0], *self.definitions, *self.indices_in(formula), *labels, IDENTITY, ONES}
        return {name for name in self.rests_on(formula) - known if not {"∇", "("} & set(name.name)}

    def is_explicit(self, formula: sp.Expr) -> bool:
        """Whether it has a value: each derivative in it has been stated, and it holds no other label."""
        return self._is_stated(self.as_written(formula))

    def as_written(self, formula: sp.Basic) -> sp.Tuple:
        """It, and the student's definitions behind it."""
        return sp.Tuple(formula, *(self.definitions[name] for name in self.arrays if name in self.rests_on(formula)))

    def _is_stated(self, formula: sp.Basic) -> bool:
        if isinstance(formula, Opaque):
            return isinstance(formula, Slope) and formula.label in self.definitions
        return all(map(self._is_stated, formula.args))

    def of(self, formula: sp.Expr, at: Values | None = None, sample: Sample = 0) -> Any:
        """The unknowns that are not in `at` are at their estimates."""
        self.budget.spend(formula)
        if sample not in self._judges:
            self._judges[sample] = ArrayPoint(
                self.key.sample_point(sample) | {METER: self.budget.spend}, self.definitions
            )
        at = self.chosen | (at or {})
        place = formula, sample, *((name, np.shape(each), np.asarray(each).tobytes()) for name, each in at.items())
        if place not in self._values:
            self._values[place] = np.asarray(self._judges[sample].of(sized(formula), at), float)
        return self._values[place]

    def table(self, formula: sp.Expr, indices: Sequence[sp.Symbol], *beside: sp.Expr) -> sp.Expr:
        """With a first axis for each index. The formulas beside it may tell how far an index runs."""
        whole, usual = sp.Tuple(*beside, formula), self.key.words.sizes
        if len(indices) > MAX_INDICES:
            raise NoValue("there are too many indices")
        if any(extent(whole, index) is None and index not in usual for index in indices):
            raise NoValue("nothing tells how far an index runs")
        return over(Table, formula, *((index, extent(whole, index) or usual[index]) for index in indices))

    def total(self, formula: sp.Expr, at: Values) -> float:
        """Of a number, over its free indices."""
        indices = self.indices_in(formula)
        values = self.of(self.table(formula, indices), at)
        if values.ndim > len(indices):
            raise NoValue("this is not a number")
        if not np.isfinite(values).all():
            raise NotFinite
        return float(values.sum())


@sp.cacheit
def _nodes(formula: sp.Basic) -> int:
    """Those inside a loop are counted as it runs."""
    return 1 if isinstance(formula, Binder) else 1 + sum(map(_nodes, formula.args))
