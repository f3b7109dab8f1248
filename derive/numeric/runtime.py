"""What generated NumPy code calls.

For one data set, data have shape (n,) and numbers are scalars. For a batch they have shapes (B, n) and (B, 1).
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from derive.algebra import quadrature
from derive.algebra.nodes import Largest, Median, Product, Smallest, Total

BLOCK = 32_768  # values at a time: the temporaries then stay in the processor's cache
UFUNCS = {Total: np.add, Product: np.multiply, Smallest: np.minimum, Largest: np.maximum}


def reduce(
    summands: Callable[..., tuple], kinds: Sequence[type], arrays: Sequence[Any], numbers: Sequence[Any]
) -> Sequence[Any]:
    """One pass over a sample, block by block."""
    count = arrays[0].shape[-1]
    rows = max([len(each) for each in (*arrays, *numbers) if each.ndim == 2], default=1)
    if rows * count <= BLOCK or (Median in kinds and rows == 1):
        return [_reduced(kind, values) for kind, values in zip(kinds, summands(*arrays, *numbers), strict=True)]
    if rows > 1:
        step = max(1, BLOCK // count)
        blocks = [
            reduce(summands, kinds, *(_rows(group, start, step) for group in (arrays, numbers)))
            for start in range(0, rows, step)
        ]
        return [
            np.concatenate(parts) if parts[0].ndim and len(parts[0]) == step else parts[0]
            for parts in zip(*blocks, strict=True)
        ]
    blocks = [
        reduce(summands, kinds, [array[..., start : start + BLOCK] for array in arrays], numbers)
        for start in range(0, count, BLOCK)
    ]
    return [
        UFUNCS[kind].reduce(np.moveaxis(np.array(parts), 0, -1), axis=-1)
        for kind, parts in zip(kinds, zip(*blocks, strict=True), strict=True)
    ]


def _rows(values: Sequence[Any], start: int, step: int) -> list[Any]:
    return [each[start : start + step] if each.ndim == 2 and len(each) > 1 else each for each in values]


def _reduced(kind: type, values: Any) -> Any:
    if kind is Median:
        return np.median(values, axis=-1, keepdims=values.ndim > 1)
    return UFUNCS[kind].reduce(values, axis=-1, keepdims=values.ndim > 1)


def weighted(weight: Any, logarithm: Any) -> Any:
    """A weight of 0 removes its term, even log(0)."""
    product = weight * logarithm
    return np.where(weight == 0, 0.0, product)[()] if np.isnan(product).any() else product


def integrate(body: Callable[[Any], Any], lower: Any, upper: Any, inputs: Sequence[Any], whole: bool) -> Any:
    return quadrature.integrate(body, lower, upper, max(map(np.ndim, inputs), default=0), whole)[()]
