"""Sums whose terms cancel, in twice the usual digits. A number is a pair of floats: its value, and the remainder.

With counts near 1e12, x*log(rate) and log(x!) agree in their first twelve digits.
"""

import math
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.calculus import GAMMAS, log_by_gammas
from derive.algebra.evaluate import evaluate
from derive.algebra.functions import log_gamma
from derive.algebra.nodes import Entry, Group, Sigmoid, Total
from derive.algebra.terms import find, ungroup

Pair = tuple[Any, Any]
ONE, LOG_TWO = (1.0, 0.0), (0.6931471805599453, 2.3190468138462996e-17)
CANCELLED = 1e5  # the sizes of the terms, beside their sum; plain floats then keep eleven digits
STIRLING = 1e3  # from here on, two terms of the series are exact to 1e-18


def has_cancelled(total: Any, bulk: Any) -> bool:
    return bool(CANCELLED * (abs(total) + 1) < bulk < np.inf)


@np.errstate(all="ignore")
def precise_sum(expr: sp.Expr, values: Mapping[sp.Basic, Any], rough: float) -> float:
    """Of all the entries of a formula; the `rough` value stands where this has none. x[i] stands for all of x."""
    found = _total(_value(expr, {**values, **{entry: values[entry.base] for entry in find(expr, Entry)}}))[0]
    return found if math.isfinite(found) else rough


def _value(expr: sp.Basic, values: Mapping[sp.Basic, Any]) -> Pair:
    if expr in values:
        return np.asarray(values[expr], float), 0.0
    if expr.is_Rational:
        return float(expr), float(expr - sp.Rational(float(expr)))
    if isinstance(expr, Total):
        return _total(_value(expr.body, values))
    if isinstance(expr, sp.log) and isinstance(inner := ungroup(expr.args[0]), GAMMAS):
        return _value(log_by_gammas(inner), values)
    if expr.is_Pow and expr.exp.is_Integer and abs(expr.exp) <= 4:
        power = reduce(_times, [_value(expr.base, values)] * abs(int(expr.exp)))
        return power if expr.exp > 0 else _reciprocal(power)
    if rule := RULES.get(type(expr)):
        return rule(*(_value(arg, values) for arg in expr.args))
    return evaluate(expr, values), 0.0


def weighted_sum(columns: Iterable[Any], weights: Iterable[Any]) -> Any:
    """Entry by entry, rounded only once."""
    products = (_times((column, 0.0), (weight, 0.0)) for column, weight in zip(columns, weights, strict=True))
    return reduce(_plus, products)[0]


def _total(x: Pair) -> Pair:
    parts = np.concatenate([each.ravel() for each in np.broadcast_arrays(*x)])
    if not np.isfinite(parts).all():
        return np.nan, 0.0
    return (high := math.fsum(parts)), math.fsum([*parts, -high])


def _plus(x: Pair, y: Pair) -> Pair:
    """Knuth's sum without error."""
    high = x[0] + y[0]
    back = high - x[0]
    low = (x[0] - (high - back)) + (y[0] - back) + x[1] + y[1]
    return high + low, low - ((high + low) - high)


def _halves(x: Any) -> Pair:
    spread = (2**27 + 1) * x
    return (high := spread - (spread - x)), x - high


def _times(x: Pair, y: Pair) -> Pair:
    """Dekker's product without error. A count of 0 removes its term, even log(0)."""
    (a, b), (c, d), high = _halves(x[0]), _halves(y[0]), x[0] * y[0]
    low = (a * c - high) + a * d + b * c + b * d + (x[0] * y[1] + x[1] * y[0])
    is_zero = (x[0] == 0) | (y[0] == 0)
    return np.where(is_zero, 0.0, high), np.where(is_zero, 0.0, low)


def _negated(x: Pair) -> Pair:
    return -x[0], -x[1]


def _reciprocal(x: Pair) -> Pair:
    guess = np.reciprocal(x[0])
    return guess, guess * _plus(ONE, _times(x, (-guess, 0.0)))[0]


def _exp(x: Pair) -> Pair:
    """exp(k*log(2) + 1024*r) = 2**k * exp(r)**1024, where r is small enough for a short series."""
    k = np.round(np.nan_to_num(x[0] / LOG_TWO[0]).clip(-2000, 2000))
    r = _times(_plus(x, _times((-k, 0.0), LOG_TWO)), (1 / 1024, 0.0))
    excess: Pair = (0.0, 0.0)  # over 1
    for order in range(8, 0, -1):
        excess = _times(_times(r, _reciprocal((float(order), 0.0))), _plus(ONE, excess))
    for _ in range(10):
        excess = _times(excess, _plus((2.0, 0.0), excess))
    high, low = _plus(ONE, excess)
    return high * 2.0**k, low * 2.0**k


def _log(x: Pair) -> Pair:
    """One step of Newton's method doubles the digits."""
    guess = np.log(x[0])
    return _plus((guess, 0.0), _plus(_times(x, _exp((-guess, 0.0))), _negated(ONE)))


def _log_gamma(z: Pair) -> Pair:
    small = math.log(2 * math.pi) / 2 + 1 / (12 * z[0]) - 1 / (360 * z[0] ** 3)
    high, low = reduce(_plus, [_times(_plus(z, (-0.5, 0.0)), _log(z)), _negated(z), (small, 0.0)])
    return np.where(z[0] > STIRLING, high, log_gamma(z[0])), np.where(z[0] > STIRLING, low, 0.0)


RULES: dict[type, Any] = {
    sp.Add: lambda *parts: reduce(_plus, parts),
    sp.Mul: lambda *parts: reduce(_times, parts),
    sp.Pow: lambda base, exponent: _exp(_times(exponent, _log(base))),
    sp.exp: _exp,
    sp.log: _log,
    sp.loggamma: _log_gamma,
    Group: lambda x: x,
    Sigmoid: lambda z: _reciprocal(_plus(ONE, _exp(_negated(z)))),
}
