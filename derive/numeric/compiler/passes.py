"""A pass over a sample, block by block, so that memory does not grow with it and temporaries stay in the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.numeric.compiler import kernels

BLOCK = 65_536  # values at a time
Values = Sequence[Any]

# Until glibc has seen a large array freed, it gives each block's temporaries back to the system. That triples the time.
np.empty(16 * BLOCK)


@dataclass(frozen=True, slots=True)
class Pass:
    """`function(*arrays, *numbers)` reduces one block, and the `joins` combine the results of several."""

    function: Callable[..., tuple]
    joins: tuple[np.ufunc, ...]

    def run(self, arrays: Values, numbers: Values) -> Values:
        if _is_one_block(arrays, numbers):
            return self.function(*arrays, *numbers)
        if any(map(is_chunked, arrays)):
            from derive.numeric.compiler import chunked

            return chunked.reduce(self, arrays, numbers)
        return _by_rows(self._by_columns, arrays, numbers)

    def _by_columns(self, arrays: Values, numbers: Values) -> Values:
        count = arrays[0].shape[-1]
        if count <= BLOCK:
            return self.function(*map(as_floats, arrays), *numbers)
        results: list[Values] = []
        for start in range(0, count, BLOCK):
            block = [as_floats(array[..., start : start + BLOCK]) for array in arrays]
            results.append(self.function(*block, *numbers))
            if len(results) == 256:
                results = [self.joined(results)]
        return self.joined(results)

    def joined(self, results: Sequence[Values]) -> Values:
        columns = (np.moveaxis(np.array(column), 0, -1).copy() for column in zip(*results, strict=True))
        return [join.reduce(column, axis=-1) for join, column in zip(self.joins, columns, strict=True)]


@dataclass(frozen=True, slots=True)
class Middle:
    """The median of `function(*arrays, *numbers)`."""

    function: Callable[..., tuple]

    def run(self, arrays: Values, numbers: Values) -> Values:
        if _is_one_block(arrays, numbers):
            return self._median(arrays, numbers)
        if any(map(is_chunked, arrays)):
            from derive.numeric.compiler import chunked

            return [chunked.median(self.function, arrays, numbers)]
        return _by_rows(self._median, arrays, numbers)

    def _median(self, arrays: Values, numbers: Values) -> Values:
        count = arrays[0].shape[-1]
        if count > 4 * BLOCK and all(each.ndim < 2 for each in (*arrays, *numbers)):
            below, near = self._near_middle(arrays, numbers)
            if below <= (count - 1) // 2 and count // 2 < below + len(near):
                return [kernels.middle(near, count // 2 - below, count % 2 == 0)]
        return [kernels.median(self._values(arrays, numbers, slice(None)))]

    def _near_middle(self, arrays: Values, numbers: Values) -> tuple[int, Any]:
        """How many values are below a range that should hold the median, and those in it."""
        sample = np.sort(self._values(arrays, numbers, np.random.default_rng(0).integers(0, len(arrays[0]), 10_000)))
        below, near = 0, []
        for start in range(0, len(arrays[0]), BLOCK):
            values = self._values(arrays, numbers, slice(start, start + BLOCK))
            is_low = values < sample[4800]
            below += int(np.count_nonzero(is_low))
            near.append(values.compress((values <= sample[5200]) ^ is_low))
        return below, np.concatenate(near)

    def _values(self, arrays: Values, numbers: Values, places: Any) -> Any:
        return self.function(*(as_floats(array[..., places]) for array in arrays), *numbers)[0]


def is_chunked(array: Any) -> bool:
    return hasattr(type(array), "__dask_graph__")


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


def _by_rows(reduce: Callable[[Values, Values], Values], arrays: Values, numbers: Values) -> Values:
    count = max([len(each) for each in (*arrays, *numbers) if each.ndim == 2], default=1)
    step = max(1, BLOCK // arrays[0].shape[-1])
    if count <= step:
        return reduce(arrays, numbers)
    results: list[Any] = []
    for rows in (slice(start, start + step) for start in range(0, count, step)):
        parts = reduce(rows_of(arrays, rows), rows_of(numbers, rows))
        results = results or [np.empty((count, 1)) for _ in parts]
        for result, part in zip(results, parts, strict=True):
            result[rows] = part
    return results
