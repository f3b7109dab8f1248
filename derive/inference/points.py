"""Sample points: values for the names of a model, at which any formula can be worked out, moved or differentiated."""

from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.indexed.nodes import Beside, Stacked, Transpose
from derive.algebra.indexed.values import value
from derive.algebra.nodes import Entry, Node, symbols_in
from derive.algebra.printing.layout import Layout, Piece
from derive.algebra.rounding import ROUNDING
from derive.algebra.terms import find, substitute

Values = Mapping[sp.Basic, Any]
STEP = 1e-5
# The offsets and the weights of a finite difference: central, and on each side alone.
STENCILS = {
    0: ([1, -1], [0.5, -0.5]),
    1: ([0, 1, 2], [-1.5, 2, -0.5]),
    -1: ([0, -1, -2], [1.5, -2, 0.5]),
}


class Difference(Node):
    """(function, variable): the derivative by finite differences, with the axes of the variable last."""

    def printed(self, layout: Layout) -> Piece:
        return layout.applied("derivative", *self.args)


class At(Node):
    """(formula, variable, value): the formula with the variable at that value, and all that is defined by it moved."""

    def printed(self, layout: Layout) -> Piece:
        return layout.applied("at", *self.args)


def at_values(formula: sp.Expr, values: Mapping[sp.Symbol, sp.Expr]) -> sp.Expr:
    """No value may hold one of the other variables."""
    for variable, new in values.items():
        formula = At(formula, variable, new)
    return formula


@sp.cacheit
def _with_placeholders(expr: sp.Basic) -> tuple[sp.Basic, dict[sp.Symbol, sp.Basic]]:
    """The evaluator sees a name in place of each part that needs other points."""
    names = {node: sp.Dummy() for node in find(expr, (Difference, At))}
    plain = substitute(expr, names) if names else expr
    return plain, {name: node for node, name in names.items() if name in symbols_in(plain)}


class SamplePoints:
    """Several points of a scalar model, along the last axis of every value. Defined names are worked out on demand."""

    def __init__(
        self,
        values: Values,
        definitions: Mapping[sp.Symbol, sp.Expr],
        sizes: Mapping[sp.Symbol, sp.Symbol] | None = None,
    ) -> None:
        """`sizes` tells how far each index runs, where that differs between the points."""
        self.values, self.definitions, self._sizes = dict(values), definitions, sizes or {}
        self._worked_out: dict[sp.Basic, Any] = {}  # defined names, and whole formulas
        self._origin: Self | None = None  # the points from which these were moved
        self._moved: frozenset[sp.Basic] = frozenset()
        self._rank, self._side = 1, 0
        self._rounded: dict[int, Self] = {}

    def of(self, expr: sp.Basic, at: Values | None = None) -> Any:
        """The value, with other values for the names in `at`. Those may have a first axis, of further points."""
        if at:
            return self.moved(at).of(expr)
        if expr in self.values:
            return self.values[expr]
        if expr not in self._worked_out:
            self._worked_out[expr] = self._work_out(expr)
        return self._worked_out[expr]

    def _work_out(self, expr: sp.Basic) -> Any:
        if self._origin and self._moved.isdisjoint(self.rests_on(expr)):
            return self._origin.of(expr)
        if expr in self.definitions:
            return self.of(self.definitions[expr])
        if isinstance(expr, Difference):
            return self._differentiated(*expr.args)
        if isinstance(expr, At):
            formula, variable, new = expr.args
            return self.of(formula, self.assigned(variable, self.of(new)))
        plain, parts = _with_placeholders(expr)
        named = {name: self.of(name) for name in symbols_in(plain) if name in self.definitions}
        return self._evaluated(plain, {**self.values, **named, **{name: self.of(part) for name, part in parts.items()}})

    def with_definitions(self) -> dict[sp.Basic, Any]:
        return self.values | {name: self.of(name) for name in self.definitions}

    def _evaluated(self, expr: sp.Basic, values: Values) -> Any:
        return evaluate(expr, values, self._rank)

    def rests_on(self, expr: sp.Basic) -> frozenset[sp.Symbol]:
        """Its names, and those in their definitions."""
        names = symbols_in(expr)
        defined = (self.definitions[name] for name in names if name in self.definitions and name not in self.values)
        return names.union(*map(self.rests_on, defined))

    def lacks(self, expr: sp.Basic) -> set[sp.Symbol]:
        """Its names that have no value."""
        given = {*self.values, *self.definitions, *(node.args[1] for node in find(expr, At))}
        return set(self.rests_on(expr)) - given

    def forget(self) -> None:
        """For when a name is about to be given another definition."""
        self._worked_out, self._rounded = {}, {}

    def moved(self, changes: Values) -> Self:
        points = copy(self)
        points.values, points._origin, points._moved = {**self.values, **changes}, self, frozenset(changes)
        points._rank = max([self._rank, *map(np.ndim, changes.values())])
        points.forget()
        return points

    def at_indices(self, places: Mapping[sp.Symbol, int]) -> Self:
        ends = {index: self.of(size) for index, size in self._sizes.items()}
        return self.moved({index: np.minimum(place, ends.get(index, np.inf)) for index, place in places.items()})

    def rounded(self, side: int) -> Self:
        """The same points with exaggerated rounding errors, and with finite differences taken on one side."""
        if side not in self._rounded:
            if self._origin:
                points = self._origin.rounded(side).moved({name: self.values[name] for name in self._moved})
            else:
                points = copy(self)
                points.values, points._side = {**self.values, ROUNDING: np.random.default_rng(side + 1)}, side
                points.forget()
            self._rounded[side] = points
        return self._rounded[side]

    def assigned(self, variable: sp.Expr, new: Any) -> Values:
        """The values of the names that give a variable a new value."""
        return {variable: new}

    def _differentiated(self, function: sp.Expr, variable: sp.Expr) -> Any:
        here = self.of(variable)
        width = STEP * np.where(here == 0, 1, np.abs(here))
        offsets, weights = (np.reshape(each, (-1, *[1] * self._rank)) for each in STENCILS[self._side])
        with np.errstate(all="ignore"):
            heights = self.of(function, {variable: here + offsets * width}) + 0 * offsets
            slope = (weights * heights).sum(0) / width
            if not self._side:
                return slope
            bend = np.abs(heights[0] - 2 * heights[1] + heights[2])
            is_coarse = bend > 0.01 * np.abs(heights[1] - heights[0]) + 1e-11 * np.abs(heights[0])
            return np.where(is_coarse, np.nan, slope)  # the function turns within one step

    def bend(self, slope: sp.Expr, variable: sp.Expr) -> Any:
        """How far a claimed derivative departs from a line within one step. No finite difference can follow that."""
        here = self.of(variable)
        around = (self.of(slope, {variable: here * (1 + way * STEP)}) for way in (1, -1))
        return np.abs(sum(around) - 2 * self.of(slope))

    def elsewhere(self, unknowns: Iterable[sp.Symbol]) -> Self:
        """The same data, with the values that the unknowns have at the next point."""
        return self.moved({unknown: np.roll(self.of(unknown), 1, -1) for unknown in unknowns})

    def magnitude(self, number: Any) -> Any:
        """What an error in this value is relative to."""
        return np.abs(np.where(np.isfinite(number), number, 0))

    def spread(self, number: Any, other: Any) -> Any:
        """How far two workings of one value are apart; nan where either is lost."""
        return np.where(number == other, 0, np.abs(number - other))

    def is_alike(self, left: Any, right: Any) -> bool:
        return True


class ArrayPoint(SamplePoints):
    """One point of a model with vectors or matrices. Every axis of a value is an axis of the array."""

    def _evaluated(self, expr: sp.Basic, values: Values) -> Any:
        return value(expr, values)

    def assigned(self, variable: sp.Expr, new: Any) -> Values:
        """A variable may be an entry or a row of an array, or several variables in one column or matrix."""
        if isinstance(variable, Entry):
            array = np.array(self.of(variable.base), float)
            array[tuple(int(self.of(index)) - 1 for index in variable.indices)] = new
            return {variable.base: array}
        column = self.definitions.get(variable, variable)
        if isinstance(column, Beside):
            return self._apart(column.args, new)
        return self._unstacked(column.args, new) if isinstance(column, Stacked) else {variable: new}

    def _apart(self, blocks: Sequence[sp.Expr], matrix: Any) -> Values:
        changes: dict[sp.Basic, Any] = {}
        for block in blocks:
            old = self.of(block)
            width = old.size // len(old)
            own, matrix = np.reshape(matrix[:, :width], old.shape), matrix[:, width:]
            changes |= {block.args[0]: own.T} if isinstance(block, Transpose) else {block: own}
        return changes

    def _unstacked(self, variables: Sequence[sp.Expr], column: Any) -> Values:
        changes: dict[sp.Basic, Any] = {}
        for variable in variables:
            old = self.of(variable)
            changes |= self.assigned(variable, np.reshape(column[: np.size(old)], np.shape(old))[()])
            column = column[np.size(old) :]
        return changes

    def _differentiated(self, function: sp.Expr, variable: sp.Expr) -> Any:
        here, slopes = np.asarray(self.of(variable), float), []
        offsets, weights = STENCILS[self._side]
        for unit in np.eye(here.size).reshape(-1, *here.shape):
            width = STEP * (np.abs(here * unit).sum() + 1e-2)
            moves = (self.assigned(variable, here + offset * width * unit) for offset in offsets)
            slopes.append(np.tensordot(weights, [self.of(function, move) for move in moves], 1) / width)
        return np.moveaxis(np.array(slopes), 0, -1).reshape((*np.shape(slopes[0]), *here.shape))

    def bend(self, slope: sp.Expr, variable: sp.Expr) -> Any:
        """Its arrays are of order 1, so that every step is short enough."""
        return 0

    def elsewhere(self, unknowns: Iterable[sp.Symbol]) -> Self:
        """Each entry moves a little, in proportion, so that it stays inside the space."""
        random, changes = np.random.default_rng(0), dict[sp.Basic, Any]()
        for unknown in unknowns:
            here = self.of(unknown)
            changes |= self.assigned(unknown, here * random.uniform(0.98, 1.02, np.shape(here)))
        return self.moved(changes)

    def magnitude(self, number: Any) -> Any:
        return np.max(super().magnitude(number))

    def spread(self, number: Any, other: Any) -> Any:
        return np.max(super().spread(number, other))

    def is_alike(self, left: Any, right: Any) -> bool:
        """0 stands for any array of zeros."""
        is_zero = any(np.ndim(side) == 0 and side == 0 for side in (left, right))
        return is_zero or np.shape(left) == np.shape(right)
