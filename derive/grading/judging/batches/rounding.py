"""How far rounding can move a formula's value, seen by working it out again with noise in every operation.

A fixed tolerance is either too loose to see a weak prior, or too tight for a right formula whose terms cancel.
The noise of `algebra/rounding.py` will not do for a student's formula: it gives NaN both for an overflow, which is
excused, and for the root of a negative number, which is wrong; and it blurs the tests between branches.
"""

from functools import reduce
from typing import Any

import numpy as np
import sympy as sp
from sympy.functions.elementary.piecewise import ExprCondPair

from derive.algebra.evaluate import Values, evaluate
from derive.algebra.nodes import Area, Binder, Entry, Group, Indicator, Node, Product, Series, Total
from derive.algebra.rounding import SMALLEST
from derive.grading.nodes import Named, Opaque, Ranked, applied

NOISE = sp.Symbol("#noise")
ERROR, QUADRATURE_ERROR = 1e-15, 1e-10  # relative, of one operation
SAFETY = 10  # times the largest change that is seen
LARGEST_EXACT = 2.0**53
# These are exact or jump, so noise inside them would stand for no rounding error.
UNTOUCHED = (Entry, Ranked, Opaque, Indicator, sp.floor, sp.ceiling, sp.sign)


class Noise:
    """The draws lie along the axis before the points. `is_lost` marks the points in which a part left the floats."""

    def __init__(self, draws: int, count: int, seed: int = 0) -> None:
        self.random, self.shape = np.random.default_rng(seed), (draws, count)
        self.is_lost = np.zeros(count, bool)

    def drawn(self, rows: tuple[int, ...] = ()) -> Any:
        """Each point is judged alone, so the same draws serve them all."""
        return self.random.standard_normal((*rows, self.shape[0], 1))

    def note_lost(self, is_lost: Any) -> None:
        if np.count_nonzero(is_lost):
            self.is_lost |= (is_lost | np.zeros(self.shape, bool)).reshape(-1, self.shape[-1]).any(0)


class Rounded(Node):
    """(operation): its value, a little off. Whole numbers are exact."""

    def evaluated(self, values: Values, rank: int) -> Any:
        operation, noise = self.args[0], values[NOISE]
        if isinstance(operation, sp.Add):  # n + a - 1 loses the digits of a on the way
            parts = [evaluate(term, values, rank) for term in operation.args]
            value, size = reduce(np.add, parts), reduce(np.add, map(np.abs, parts))
        else:
            value = evaluate(operation, values, rank)
            parts, size = [value], np.abs(value)
        is_infinite = np.isinf(size)
        if is_infinite.any():
            noise.note_lost(np.isinf(value))
        noise.note_lost(_may_leave_the_floats(operation, value, values, rank))
        is_divisor = isinstance(operation, sp.Pow) and operation.exp is sp.S.NegativeOne
        if is_divisor and np.ndim(value) > 1:  # it may be all rounding
            noise.note_lost(np.ptp(value, -2, keepdims=True) > 0.3 * np.abs(value))
        is_whole = reduce(np.logical_and, (part == np.rint(part) for part in parts), size < LARGEST_EXACT)
        if isinstance(operation, (sp.Function, sp.Pow)):  # exp(-1e-20) is 1, but not exactly
            is_whole = is_whole & (size != 1)
        error = QUADRATURE_ERROR if isinstance(operation, (Area, Series)) else ERROR
        if isinstance(operation, (Total, Product)):  # the errors of a long sum pile up
            error *= max(1, np.max(evaluate(operation.size, values)) / 50)
        return value + np.where(is_whole | is_infinite, 0, size) * (error * noise.drawn(np.shape(value)[:-2]))


def _may_leave_the_floats(operation: sp.Expr, value: Any, values: Values, rank: int) -> Any:
    """A power may underflow, and a product may do so on the way."""
    if isinstance(operation, Product):
        orders = applied(sp.Abs, applied(sp.log, applied(sp.Abs, operation.body)))
        return evaluate(Total(orders, *operation.args[1:]), values, rank) > -np.log(SMALLEST)
    return isinstance(operation, sp.Pow) and not operation.exp.is_Number and np.abs(value) < SMALLEST


@sp.cacheit
def noisy(expr: sp.Basic) -> sp.Basic:
    """The same formula, with every operation `Rounded`. Evaluate it with rank 2."""
    if isinstance(expr, ExprCondPair):
        return sp.Basic.__new__(ExprCondPair, noisy(expr.expr), expr.cond)
    if expr.is_Integer or expr in (sp.oo, -sp.oo):
        return expr
    if isinstance(expr, (Named, Group)):
        return noisy(expr.args[-1])
    if isinstance(expr, UNTOUCHED) or not expr.args:
        return Rounded(expr)
    args = [noisy(expr.body), *expr.args[1:]] if isinstance(expr, Binder) else map(noisy, expr.args)
    if isinstance(expr, sp.polygamma):
        args = [expr.args[0], noisy(expr.args[1])]
    return Rounded(sp.Basic.__new__(type(expr), *args))


def spread(value: Any, repeats: Any) -> Any:
    """A bound on the error of a value, from its repeats along a first axis."""
    return SAFETY * np.nan_to_num(np.fmax.reduce(np.abs(repeats - value)), posinf=0)
