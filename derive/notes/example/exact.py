"""The value of a formula for one data set: a fraction where the arithmetic allows, and a float elsewhere."""

from collections.abc import Mapping
from statistics import median
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import (
    All,
    Best,
    Either,
    Entry,
    Group,
    Indicator,
    Largest,
    Median,
    Smallest,
    Total,
    symbols_in,
)
from derive.algebra.terms import find, substitute
from derive.notes.numerals import exactly

LONGEST_SAMPLE = 500  # above it, nobody checks a sum by hand
HIGHEST_POWER = 12
LARGEST_DENOMINATOR = 10**18
FOLDS: dict[type, Any] = {Total: sum, Smallest: min, Largest: max, Median: median}
RULES: dict[type, Any] = {
    Group: lambda inner: inner,
    Indicator: lambda holds: sp.Integer(bool(holds)),
    All: sp.And,
    Either: sp.Or,
    **{kind: kind for kind in (sp.Add, sp.Mul, sp.Pow, sp.Abs, sp.Max, sp.Min, sp.floor, sp.ceiling)},
    **{kind: kind for kind in (sp.Eq, sp.Ne, sp.Le, sp.Lt, sp.Ge, sp.Gt)},
}


class Numbers:
    """`given` holds symbols, or whole sums where a statistic was given; other symbols follow from `definitions`."""

    def __init__(self, given: Mapping[sp.Basic, Any], definitions: Mapping[sp.Symbol, sp.Expr]) -> None:
        self.definitions = dict(definitions)
        self.arrays = {name: np.asarray(value, float) for name, value in given.items() if np.ndim(value)}
        self.longest = max(map(len, self.arrays.values()), default=1)
        self.known: dict[sp.Basic, Any] = {name: exactly(value) for name, value in given.items() if not np.ndim(value)}

    def value(self, expr: sp.Basic) -> sp.Expr:
        """Raises KeyError if the inputs do not determine it."""
        if expr not in self.known:
            defined = self.definitions[expr] if expr.is_Symbol else None
            self.known[expr] = self.value(defined) if defined is not None else self._worked_out(expr)
        return self.known[expr]

    def on_grid(self, expr: sp.Basic, points: Mapping[sp.Basic, Any]) -> Any:
        """In floats, at each of the points."""
        values: dict[sp.Basic, Any] = {name: array[:, None] for name, array in self.arrays.items()} | dict(points)
        stand_ins = {node: sp.Dummy() for node in find(expr, tuple(FOLDS)) if node in self.known}
        values |= {dummy: np.float64(self.known[node]) for node, dummy in stand_ins.items()}
        expr = substitute(expr, stand_ins)
        indices = {index for entry in find(expr, Entry) if entry in points for index in entry.indices}
        bases = {entry.base for entry in find(expr, Entry) if entry in points}
        values |= {name: np.float64(self.value(name)) for name in symbols_in(expr) - values.keys() - indices - bases}
        return evaluate(expr, values)

    def _worked_out(self, expr: sp.Basic) -> sp.Expr:
        if (exact := self._exact(expr, {})) is not None:
            return exact
        number = float(np.ravel(self.on_grid(expr, {}))[0])
        is_count = isinstance(expr, Total) and number.is_integer() and abs(number) < 1e12
        return sp.Integer(int(number)) if is_count else sp.Float(number)

    def _exact(self, expr: sp.Basic, places: Mapping[sp.Symbol, int]) -> sp.Basic | None:
        if expr.is_Rational or expr is sp.true:
            return expr
        if isinstance(expr, Entry):
            return exactly(self.arrays[expr.base][places[expr.indices[0]]])
        if expr in places:
            return sp.Integer(places[expr] + 1)
        if expr.is_Symbol or expr in self.known:
            return value if (value := self.value(expr)).is_Rational else None
        if isinstance(expr, tuple(FOLDS)):
            return self._folded(expr, places)
        if isinstance(expr, sp.Piecewise):
            return self._branch(expr, places)
        if isinstance(expr, Best):
            winner = self.on_grid(expr, {})
            return self._exact(min(expr.args[2:], key=lambda each: abs(self.on_grid(each, {}) - winner)), places)
        if type(expr) not in RULES:
            return None
        parts: list[Any] = [self._exact(arg, places) for arg in expr.args]
        if None in parts or (expr.is_Pow and (parts[1].q > 2 or abs(parts[1]) > HIGHEST_POWER)):
            return None
        value = RULES[type(expr)](*parts)
        return value if value.is_Rational or value.is_Boolean else None

    def _branch(self, cases: sp.Piecewise, places: Mapping[sp.Symbol, int]) -> sp.Basic | None:
        for value, condition in (pair.args for pair in cases.args):
            if (holds := self._exact(condition, places)) != sp.false:
                return None if holds is None else self._exact(value, places)
        return None

    def _folded(self, node: Any, places: Mapping[sp.Symbol, int]) -> sp.Basic | None:
        count = int(self.value(node.size))
        if count > LONGEST_SAMPLE or (places and count * count > LONGEST_SAMPLE):
            return None
        parts: list[Any] = []
        for at in range(count):
            parts.append(self._exact(node.body, {**places, node.index: at}))
            if parts[-1] is None or parts[-1].q > LARGEST_DENOMINATOR:
                return None
        return FOLDS[type(node)](parts)
