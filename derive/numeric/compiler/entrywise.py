"""Formulas in bare names as NumPy functions, in forms that keep their digits."""

import operator
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property, partial, reduce
from itertools import compress
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.calculus import GAMMAS
from derive.algebra.collecting import expand
from derive.algebra.evaluate import evaluate
from derive.algebra.functions import FUNCTIONS
from derive.algebra.indexed.nodes import unindexed
from derive.algebra.nodes import Entry, Total, symbols_in
from derive.algebra.terms import factors, find, rewrite, terms
from derive.numeric.compiler.expressions import Code, Printer, joined
from derive.numeric.compiler.summands import reductions
from derive.numeric.precise import has_cancelled, precise_sum
from derive.numeric.stable import LogSigmoid, stable

ROW = sp.Symbol("#row")  # as in y[row], which marks a name as an array
Function = Callable[[Mapping[str, Any]], Any]


def stabilised(expr: sp.Expr) -> sp.Expr:
    """log(sigmoid(z)) -> z + LogSigmoid(-z), so that it combines with log(1 - sigmoid(z))."""

    def rule(node: sp.Expr) -> sp.Expr:
        is_turned = isinstance(node, LogSigmoid) and not node.args[0].could_extract_minus_sign()
        return node.args[0] + LogSigmoid(-node.args[0]) if is_turned else node

    expr = stable(expr)
    return expand(rewrite(expr, rule)) if find(expr, LogSigmoid) else expr


class Program:
    """Several formulas, with what they share worked out once. The values are NumPy's floats, or arrays of them."""

    def __init__(self, formulas: Iterable[sp.Basic]) -> None:
        self.formulas = sp.Tuple(*formulas)
        self.names = sorted(symbol.name for symbol in symbols_in(self.formulas) - {ROW})

    def __call__(self, values: Mapping[str, Any], careful: bool = False) -> tuple[Any, ...]:
        """With `careful`, zero times anything is zero."""
        return self._careful(values) if careful else self._quick(values)

    @cached_property
    def _quick(self) -> Function:
        return _ByName().compiled(self.formulas)

    @cached_property
    def _careful(self) -> Function:
        return _Careful().compiled(self.formulas)


def bulk_of(expr: sp.Expr) -> sp.Expr:
    """The sizes of its terms, added up, to which its rounding is proportional."""
    return sp.Add(*(sp.Abs(term, evaluate=False) for term in terms(expr)))


def with_its_digits(total: float, formula: sp.Expr, values: Mapping[str, Any]) -> float:
    """The sum of a formula over all rows, worked out again if too much of this `total` has cancelled."""
    if not find(formula, (sp.loggamma, *GAMMAS)):
        return total
    arrays = {symbol: values[symbol.name] for symbol in symbols_in(formula)}
    bulk = np.sum(evaluate(bulk_of(formula), arrays))
    return precise_sum(formula, arrays, total) if has_cancelled(total, bulk) else total


class _ByName(Printer):
    """Writes a function of a mapping from names to values."""

    def compiled(self, formulas: sp.Tuple) -> Function:
        return self.function(["values"], [self.code(formula) for formula in formulas])

    def _code(self, expr: sp.Basic) -> Code:
        if expr.is_Symbol or isinstance(expr, Entry):
            return Code("values[{}]", (Code(self.constant(unindexed(expr).name)),))
        if isinstance(expr, Total):
            return self._total(expr)
        if not symbols_in(expr):
            return Code(self.constant(evaluate(expr, {})[()]))
        if expr.is_Mul or type(expr) in FUNCTIONS:
            return super()._code(expr)
        names = sorted(symbols_in(plain := unindexed(expr)), key=str)

        def interpreted(*values: Any) -> Any:
            return evaluate(plain, dict(zip(names, values, strict=True)), max(map(np.ndim, values), default=0) or 1)

        return self.call(interpreted, *map(self.code, names))

    def _total(self, node: Total) -> Code:
        return reductions(self, [node])[0]


class _Careful(_ByName):
    def _total(self, node: Total) -> Code:
        return self.call(np.sum, self.code(node.body))

    def _product(self, expr: sp.Expr) -> Code:
        if expr.is_Pow:
            return joined("**", map(self.code, expr.args))
        may_vanish = [not isinstance(each, sp.exp) for each in factors(expr)]  # an exponential only underflows
        return self.call(partial(_product, may_vanish), *map(self.code, factors(expr)))


def _product(may_vanish: list[bool], *numbers: Any) -> Any:
    """A count of 0 removes its term, even log(0)."""
    is_zero = reduce(np.logical_or, (each == 0 for each in compress(numbers, may_vanish)), False)
    return np.where(is_zero, 0.0, reduce(operator.mul, numbers))
