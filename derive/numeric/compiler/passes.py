"""A pass over a sample, block by block, so that memory does not grow with the sample and temporaries stay in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.numeric.compiler import kernels

BLOCK = 8192  # values at a time; past 10,000 a dot product would start threads
WIDE_BLOCK = 49_152  # for a pass that makes no temporaries, and for whole rows of a batch
Values = Sequence[Any]


@dataclass(frozen=True, slots=True)
class Pass:
    """`function(*arrays, *numbers)` reduces one block, and the `joins` combine the results of several."""

    function: Callable[..., tuple]
    joins: tuple[np.ufunc, ...]
    block: int = BLOCK

    def run(self, arrays: Values, numbers: Values) -> Values:
        if _is_one_block(arrays, numbers):
            return self.function(*arrays, *numbers)
        if any(map(is_chunked, arrays)):
            from derive.numeric.compiler import chunked

            return chunked.reduce(self, arrays, numbers)
        return _by_rows(self._by_columns, arrays, numbers, 2 * self.block)

    def _by_columns(self, arrays: Values, numbers: Values) -> Values:
        count = arrays[0].shape[-1]
        if count <= self.block:
            return self.function(*map(as_floats, arrays), *numbers)
        results: list[Values] = []
        for start in range(0, count, self.block):
            block = [as_floats(array[..., start : start + self.block]) for array in arrays]
            results.append(self.function(*block, *numbers))
            if len(results) == 256:
                results = [self.joined(results)]
        return self.joined(results)

    def joined(self, results: Sequence[Values]) -> Values:
        columns = (np.moveaxis(np.array(column), 0, -1).copy() for column in zip(*results, strict=True))
        return [join.reduce(column, axis=-1) for join, column in zip(self.joins, columns, strict=True)]


@dataclass(frozen=True, slots=True)
class Middle:
    """The median of `function(*arrays, *numbers)`, which needs all of a data set's values at once."""

    function: Callable[..., tuple]

    def run(self, arrays: Values, numbers: Values) -> Values:
        if _is_one_block(arrays, numbers):
            return self._median(arrays, numbers)
        if any(map(is_chunked, arrays)):
            from derive.numeric.compiler import chunked

            return [chunked.median(self.function, arrays, numbers)]
        return _by_rows(self._median, arrays, numbers, WIDE_BLOCK)

    def _median(self, arrays: Values, numbers: Values) -> Values:
        return [kernels.median(self.function(*map(as_floats, arrays), *numbers)[0])]


def is_chunked(array: Any) -> bool:
    return hasattr(array, "__dask_graph__")


def as_floats(array: Any) -> Any:
    return array if array.dtype == np.float64 else array.astype(np.float64)


def rows_of(values: Values, rows: Any) -> list[Any]:
    """Those rows of each value that has one for every data set."""
    return [each[rows] if each.ndim == 2 and len(each) > 1 else each for each in values]


def _is_one_block(arrays: Values, numbers: Values) -> bool:
    for number in numbers:
        if number.ndim:
            return False
    for array in arrays:  # noqa: SIM110, since a generator would double the cost of a small pass
        if type(array) is not np.ndarray or array.ndim > 1 or len(array) > BLOCK:
            return False
    return True


def _by_rows(reduce: Callable[[Values, Values], Values], arrays: Values, numbers: Values, block: int) -> Values:
    count = max([len(each) for each in (*arrays, *numbers) if each.ndim == 2], default=1)
    step = max(1, block // arrays[0].shape[-1])
    if count <= step:
        return reduce(arrays, numbers)
    results: list[Any] = []
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        parts = reduce(rows_of(arrays, rows), rows_of(numbers, rows))
        results = results or [np.empty((count, 1)) for _ in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return results
