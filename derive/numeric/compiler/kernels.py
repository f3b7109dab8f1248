"""The reductions and functions that generated code calls, each in NumPy's quickest form.

For one data set, data have shape (n,) and numbers are scalars. For a batch they have shapes (B, n) and (B, 1).
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from derive.algebra import functions
from derive.algebra.quadrature import Array

FACTORS = 16
LARGEST_EXPONENT = 700  # exp of it is finite
LEAST_FACTOR = math.exp(-LARGEST_EXPONENT / FACTORS)  # a run of these does not underflow
FEW = 512
SHORT_ROW = 128  # einsum is quicker on rows this short; longer ones need the accuracy of pairwise sums
LONGEST_DOT = 8192  # past 10,000 values a dot product starts threads, which are slow on a busy machine


def total(values: Array) -> Any:
    if values.ndim == 1:
        return np.add.reduce(values)
    return (np.einsum("ij->i", values) if values.shape[1] <= SHORT_ROW else values.sum(1))[:, None]


def product(values: Array) -> Any:
    return values.prod() if values.ndim == 1 else values.prod(1)[:, None]


def smallest(values: Array) -> Any:
    return values[values.argmin()] if values.ndim == 1 else _picked(values, values.argmin(1))


def largest(values: Array) -> Any:
    return values[values.argmax()] if values.ndim == 1 else _picked(values, values.argmax(1))


def _picked(values: Array, places: Any) -> Array:
    return values[np.arange(len(values)), places][:, None]


def median(values: Array) -> Any:
    return middle(values, values.shape[-1] // 2, values.shape[-1] % 2 == 0)


def middle(values: Array, rank: int, is_even: bool) -> Any:
    """The value with that rank, or its mean with the one before. NumPy is much slower at two ranks than at one."""
    parted = np.partition(values, rank)
    upper = parted[rank] if values.ndim == 1 else parted[:, rank, None]
    return (largest(parted[..., :rank]) + upper) / 2 if is_even else upper


def dot(left: Array, right: Array) -> Any:
    if (count := left.shape[-1]) > LONGEST_DOT:
        if left.ndim == 1 == right.ndim and count % LONGEST_DOT == 0:
            return np.add.reduce(np.vecdot(left.reshape(-1, LONGEST_DOT), right.reshape(-1, LONGEST_DOT)))
        return total(left * right)
    return left.dot(right) if left.ndim == 1 == right.ndim else np.vecdot(left, right)[:, None]


def weighted(weight: Any, value: Any) -> Any:
    """A weight of 0 removes its term, even log(0)."""
    result = weight * value
    has_nan = np.isnan(result).any() if result.ndim else result != result
    return np.where(weight == 0, 0.0, result)[()] if has_nan else result


def weighted_total(weights: Array, values: Array) -> Any:
    result = dot(weights, values)
    return total(weighted(weights, values)) if np.isnan(result).any() else result


def log_total(values: Array, shift: float = 0, lowest: Any = None) -> Any:
    """sum(log(shift + values)), for a shift of 0 or 1. A logarithm costs ten products, so runs are multiplied first.

    `lowest` is the smallest value, if the pass finds that anyway.
    """
    logarithm = np.log1p if shift else np.log
    if values.size < FEW:
        return total(logarithm(values))
    shifted, count = values + shift if shift else values, values.shape[-1]
    lowest = smallest(shifted.ravel()) if lowest is None else smallest(lowest.ravel()) + shift
    if not lowest > LEAST_FACTOR:
        return total(logarithm(values))
    if values.ndim == 1 and count % FACTORS == 0:
        products = np.multiply.reduce(shifted.reshape(FACTORS, -1))
    else:
        reach = min(max(-np.log(lowest), np.log(largest(shifted.ravel())), 1), LARGEST_EXPONENT)
        products = np.multiply.reduceat(shifted, np.arange(0, count, int(LARGEST_EXPONENT / reach)), axis=-1)
    result = total(np.log(products))
    lost = (abs(result) < 0.05 * count) | (result == np.inf)  # the products' rounding would show, or they overflowed
    if values.ndim == 1:
        return total(logarithm(values)) if lost else result
    if lost.any():
        result[lost[:, 0]] = total(logarithm(values[lost[:, 0]]))
    return result


def everywhere(holds: Any) -> bool:
    return np.count_nonzero(holds) == holds.size if holds.ndim else holds


def choose(condition: Any, value: Any, otherwise: Any) -> Any:
    return np.where(condition, value, otherwise) if condition.ndim else value if condition else otherwise


def greater(a: Any, b: Any) -> Any:
    return np.maximum(a, b) if a.ndim or b.ndim else a if a >= b or a != a else b


def lesser(a: Any, b: Any) -> Any:
    return np.minimum(a, b) if a.ndim or b.ndim else a if a <= b or a != a else b


def is_whole(values: Any) -> Any:
    exact = values == np.floor(values)
    return exact if everywhere(exact) else functions.equal(values, functions.floor(values))


def log_gamma(z: Any) -> Any:
    return np.float64(math.lgamma(z)) if not z.ndim and 0 < z < 1e300 else functions.log_gamma(z)[()]


def trigamma(z: Any) -> Any:
    """Eight steps of the recurrence, taken in pairs, and then the asymptotic series. SciPy's is ten times slower."""
    z = float(z) if not z.ndim and 0 < z < 1e100 else z  # Python's own arithmetic is quicker
    pair, square = z * (z + 7.0), (z + z + 7.0) ** 2
    a, b, c, d = 1.0 / pair, 1.0 / (pair + 6.0), 1.0 / (pair + 10.0), 1.0 / (pair + 12.0)
    near = square * (a * a + b * b + c * c + d * d) - 2.0 * (a + b + c + d)
    w = 1.0 / (z + 8.0)
    v = w * w
    series = 1 / 6 - v * (1 / 30 - v * (1 / 42 - v * (1 / 30 - v * (5 / 66 - v * (691 / 2730 - v * (7 / 6))))))
    return np.float64(near + w + v * (0.5 + w * series))


@cache
def polygamma(order: int) -> Callable[[Any], Any]:
    if order == 0:
        from scipy.special import digamma

        return digamma
    return trigamma if order == 1 else lambda z: functions.polygamma(order, z)
