"""Passes over Dask arrays. Each chunk is reduced where it lies, and only the results are gathered."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import dask
import dask.array
import numpy as np

from derive.numeric.compiler.passes import Pass, Values, as_floats, rows_of

DIGIT = 16  # bits of a median that one pass settles
SIGN = np.uint64(1 << 63)


def reduce(one_pass: Pass, arrays: Values, numbers: Values) -> Values:
    bands = [one_pass.joined(band) for band in dask.compute(*_tasks(one_pass.run, arrays, numbers))]
    return bands[0] if len(bands) == 1 else [np.concatenate(parts) for parts in zip(*bands, strict=True)]


def median(function: Callable[..., tuple], arrays: Values, numbers: Values) -> Any:
    """Exact, by counting: each pass settles a few more leading bits of the two middle values."""
    if rows := max([len(each) for each in (*arrays, *numbers) if each.ndim == 2], default=0):
        alone = ([[each[row % len(each)] if each.ndim == 2 else each for each in group] for group in (arrays, numbers)]
                 for row in range(rows))  # fmt: skip
        return np.array([[median(function, data, [each.flat[0] for each in known])] for data, known in alone])
    count = arrays[0].shape[-1]
    ranks, prefixes = np.array([(count - 1) // 2, count // 2]), np.zeros(2, np.uint64)
    for shift in range(64 - DIGIT, -1, -DIGIT):
        tallies = [dask.array.from_delayed(chunk, (2, 2**DIGIT), np.intp)
                   for chunk in _tasks(partial(_tally, function, prefixes, shift), arrays, numbers)[0]]  # fmt: skip
        below = dask.array.stack(tallies).sum(0).compute().cumsum(1)
        digits = (below <= ranks[:, None]).sum(1)
        ranks = ranks - np.where(digits, below[[0, 1], digits - 1], 0)
        prefixes = prefixes << DIGIT | digits.astype(np.uint64)
    return np.where(prefixes & SIGN, prefixes ^ SIGN, ~prefixes).view(np.float64).mean()


def _tally(function: Callable[..., tuple], prefixes: Any, shift: int, arrays: Values, numbers: Values) -> Any:
    bits = np.ascontiguousarray(function(*map(as_floats, arrays), *numbers)[0]).view(np.uint64)
    keys = np.where(bits & SIGN, ~bits, bits | SIGN) >> shift  # as whole numbers, in the order of the values
    digits = (keys[keys >> DIGIT == prefix].astype(np.uint16) for prefix in prefixes)
    return np.array([np.bincount(each, minlength=2**DIGIT) for each in digits])


def _tasks(function: Callable[[Values, Values], Any], arrays: Values, numbers: Values) -> list[list[Any]]:
    """A task for each chunk, in bands that share their data sets."""
    aligned = dask.array.broadcast_arrays(*map(dask.array.asarray, arrays))
    grids = [np.atleast_2d(array.to_delayed()) for array in aligned]
    ends = np.cumsum([0, *aligned[0].chunks[0]]) if len(grids[0]) > 1 else [None, None]
    columns = np.flatnonzero(aligned[0].chunks[-1])
    task = dask.delayed(partial(_on_chunk, function), pure=False)
    return [
        [task([grid[band, column] for grid in grids], rows_of(numbers, slice(*rows))) for column in columns]
        for band, rows in enumerate(pairwise(ends))
    ]


@np.errstate(all="ignore")
def _on_chunk(function: Callable[[Values, Values], Any], chunks: Values, numbers: Values) -> Any:
    return function([np.ma.filled(as_floats(chunk), np.nan) for chunk in chunks], numbers)
