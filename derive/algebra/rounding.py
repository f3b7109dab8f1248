"""Arithmetic with exaggerated rounding errors. How far they move a value shows how many of its digits are real.

The evaluator takes this route where the values hold a random generator under the name ROUNDING.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.functions import FUNCTIONS
from derive.algebra.nodes import Bell, Phi, Sigmoid

ROUNDING = sp.Symbol("#rounding")
ERROR = 4e-15  # some tens of units in the last place
SMALLEST, LARGEST = 1e-290, 1e290
NEVER_ZERO = {sp.exp, sp.Pow, sp.gamma, sp.factorial, sp.beta, sp.besseli, Sigmoid, Phi, Bell}
INEXACT = {*NEVER_ZERO, sp.binomial, sp.loggamma, sp.polygamma, sp.sin, sp.cos, sp.atan}
BY_LOG_GAMMA = {sp.gamma, sp.factorial, sp.beta, sp.binomial}


def _errors(values: Mapping[sp.Basic, Any], like: Any) -> Any:
    return ERROR * values[ROUNDING].standard_normal(np.shape(like))


def _is_whole(number: Any) -> Any:
    """Counts and indices are exact."""
    return (number == np.round(number)) & (np.abs(number) < 2**50)


def rounded_value(values: Mapping[sp.Basic, Any], result: Any) -> Any:
    return np.where(_is_whole(result), result, result * (1 + _errors(values, result)))[()]


def rounded_factors(values: Mapping[sp.Basic, Any], factors: Sequence[Any], product: Any) -> Any:
    """A product may leave the floats on the way, and a factor that is lost is not made good by a zero."""
    sizes = [np.where(np.isinf(each) | (each == 0), 1, np.abs(each)) for each in factors]
    smallest, largest = (math.prod(pick(each, 1) for each in sizes) for pick in (np.minimum, np.maximum))
    return np.where((smallest > SMALLEST) & (largest < LARGEST), rounded_value(values, product), np.nan)[()]


def rounded_sum(values: Mapping[sp.Basic, Any], summands: Sequence[Any]) -> Any:
    total = sum(summands)
    is_exact = sum(~_is_whole(each) * 1 for each in summands) == 0
    error = _errors(values, total) * sum(map(np.abs, summands))
    return np.where(is_exact | np.isinf(total), total, total + error)[()]


def rounded_function(values: Mapping[sp.Basic, Any], kind: type, arguments: Sequence[Any]) -> Any:
    """A result that has underflowed or overflowed, or is a division by zero, has no digits at all."""
    if kind is sp.Add:
        return rounded_sum(values, arguments)
    result = FUNCTIONS[kind](*arguments)
    if kind not in INEXACT:
        return result
    growth = 1 + 10 * sum(map(np.abs, arguments)) if kind in BY_LOG_GAMMA else 1
    is_lost = (np.abs(result) > LARGEST) | ((np.abs(result) < SMALLEST) & (kind in NEVER_ZERO))
    is_at_a_limit = ((arguments[0] == 0) | np.isinf(arguments[0])) & np.isfinite(result)
    return np.where(is_lost & ~is_at_a_limit, np.nan, result * (1 + growth * _errors(values, result)))[()]
