"""Formulas in bare names as NumPy functions, in forms that keep their digits, and conditions as checks."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.collecting import expand
from derive.algebra.evaluate import evaluate
from derive.algebra.functions import FUNCTIONS, special
from derive.algebra.nodes import Node, Phi, Sigmoid, relation, symbols_in
from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import rewrite, ungroup
from derive.errors import DataError


class Softplus(Node):
    """log(1 + exp(z))"""


class LogPhi(Node):
    """log(Phi(z))"""


class Rounded(Node):
    """The whole number below, exactly."""


def _product(*factors: Any) -> Any:
    """A count of 0 removes its term, even log(0)."""
    return np.where(reduce(np.logical_or, (each == 0 for each in factors)), 0.0, reduce(operator.mul, factors))


def _softplus(z: Any) -> Any:
    return np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z)))


OPERATIONS: dict[type, Callable[..., Any]] = {
    **FUNCTIONS,
    Softplus: _softplus,
    LogPhi: special("log_ndtr"),
    Rounded: np.floor,
    sp.Pow: operator.pow,
}


def stabilised(expr: sp.Expr) -> sp.Expr:
    """The logarithms of sigmoid(z), 1 - sigmoid(z) and Phi(z), in forms that do not round to log(0)."""

    def rule(node: sp.Expr) -> sp.Expr:
        inside = ungroup(node.args[0]) if isinstance(node, sp.log) else sp.S.One
        if isinstance(inside, Sigmoid):
            return inside.args[0] - Softplus(inside.args[0])
        if isinstance(rest := 1 - inside, Sigmoid):
            return -Softplus(rest.args[0])
        if isinstance(rest := inside - 1, sp.exp):
            return Softplus(rest.args[0])
        return LogPhi(inside.args[0]) if isinstance(inside, Phi) else node

    stable = rewrite(expr, rule)
    return expand(stable) if stable.has(Softplus) else stable


class Program:
    """Several formulas, with what they share worked out once."""

    def __init__(self, formulas: Iterable[sp.Basic]) -> None:
        self._slots: dict[sp.Basic, int] = {}
        self._start: list[Any] = []
        self.names: list[tuple[int, str]] = []
        self._code: list[tuple[int, Callable[..., Any], Callable[[list], Any], bool]] = []
        self._outputs = [self._slot(formula) for formula in formulas]

    def _slot(self, expr: sp.Basic) -> int:
        if expr not in self._slots:
            is_plain = not symbols_in(expr) and not expr.has(Softplus, LogPhi, Rounded)
            places = [] if is_plain or expr.is_Symbol else self._operands(expr)
            self._slots[expr] = slot = len(self._start)
            self._start.append(evaluate(expr, {}) if is_plain else None)
            if expr.is_Symbol:
                self.names.append((slot, expr.name))
            elif places:
                self._code.append((slot, self._operation(expr), operator.itemgetter(*places), len(places) > 1))
        return self._slots[expr]

    def _operands(self, expr: sp.Basic) -> list[int]:
        parts = expr.args if type(expr) in OPERATIONS or expr.is_Mul else sorted(symbols_in(expr), key=str)
        return [self._slot(part) for part in parts]

    def _operation(self, expr: sp.Basic) -> Callable[..., Any]:
        if expr.is_Mul or expr.is_Add:
            pair = operator.mul if expr.is_Mul else operator.add
            return pair if len(expr.args) == 2 else _multiplied if expr.is_Mul else FUNCTIONS[sp.Add]
        if expr.is_Pow and expr.exp == 2:
            return lambda base, _: base * base
        names = sorted(symbols_in(expr), key=str)
        return OPERATIONS.get(type(expr)) or (lambda *values: evaluate(expr, dict(zip(names, values, strict=True))))

    def __call__(self, values: Mapping[str, Any], careful: bool = False) -> list[Any]:
        """With `careful`, zero times anything is zero."""
        slots = self._start.copy()
        for slot, name in self.names:
            slots[slot] = values[name]
        for slot, operation, operands, several in self._code:
            operation = _product if careful and operation in (operator.mul, _multiplied) else operation
            slots[slot] = operation(*operands(slots)) if several else operation(operands(slots))
        return [slots[slot] for slot in self._outputs]


def _multiplied(*factors: Any) -> Any:
    return reduce(operator.mul, factors)


class Conditions:
    """What the inputs must meet. The error names the first value that does not."""

    def __init__(self, conditions: Iterable[sp.Basic], whole: Iterable[sp.Expr] = ()) -> None:
        self.messages = {each: TextPrinter().show(each) for each in conditions}
        for each in whole:
            self.messages[relation(sp.Le, each, Rounded(each))] = f"{TextPrinter().show(each)} to be a whole number"
        self.program = Program(self.messages)

    def require(self, values: Mapping[str, Any], rows: Any = None) -> None:
        """`rows` gives the places of the values, where they are not all of the data."""
        for (condition, message), holds in zip(self.messages.items(), self.program(values), strict=True):
            if not (holds.all() if holds.ndim else holds):
                place = np.unravel_index(np.argmin(holds), holds.shape)
                names = sorted(name.name for name in symbols_in(condition))
                found = " and ".join(_described(name, values[name], place, rows) for name in names)
                raise DataError(f"the model needs {message}, but {found}")


def _described(name: str, array: Any, place: tuple[Any, ...], rows: Any) -> str:
    if not np.ndim(array):
        return f"{name} is {array:g}"
    place = tuple(min(at, size - 1) for at, size in zip(place[-array.ndim :], array.shape, strict=True))
    return f"{name}{[int(at) for at in (rows(place[0]) if rows else place)]} is {array[place]:g}"
