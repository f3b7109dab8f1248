"""A scalar family on a sparse table. The zeros of a column are all alike, so they are counted and never stored."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from derive.inference.stages import Indexed
from derive.numeric.compiler.entrywise import Program
from derive.numeric.compiler.passes import as_floats
from derive.numeric.data import Data


def _rows(x: Any) -> Any:
    return np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))


def sparse_sums(program: Program, name: str, values: dict[str, Any], x: Any, cells: Any, sizes: Any) -> Any:
    """A formula summed over every column of every cell. The values and the sizes have one entry for each."""
    places = cells[_rows(x)] * x.shape[1] + x.indices
    zeros = sizes - np.bincount(places, minlength=len(sizes))
    [stored] = program({key: values[key][places] for key in program.names if key != name} | {name: as_floats(x.data)})
    [at_zero] = program(values | {name: np.float64(0)})
    return np.bincount(places, stored, len(sizes)) + np.where(zeros > 0, zeros * at_zero, 0)


def sparse_log_density(
    x: Any, data: Data, name: str, parameters: Sequence[Indexed], log_density: Callable[[dict], Any]
) -> Any:
    """That of a row of zeros, corrected where the row is not zero. Impossible entries are counted apart."""
    by = max((each.by for each in parameters), key=len)
    count, rows = int(np.prod(data.shape(by))), _rows(x)
    cells = np.broadcast_to(data.cells(by), x.shape[0])
    tables = {
        each.name: np.broadcast_to(
            np.reshape(
                data.values[each.name], (-1, x.shape[1] if each.per_column and np.ndim(data.values[each.name]) else 1)
            ),
            (count, x.shape[1]),
        )
        for each in parameters
    }
    at_zero = log_density(tables | {name: np.float64(0)})
    stored = log_density(
        {key: table[cells[rows], x.indices] for key, table in tables.items()} | {name: as_floats(x.data)}
    )

    def summed(part: Callable[[Any], Any]) -> Any:
        return part(at_zero).sum(1)[cells] + np.bincount(
            rows, part(stored) - part(at_zero)[cells[rows], x.indices], x.shape[0]
        )

    impossible = summed(lambda logs: 1.0 * np.isneginf(logs))
    return np.where(impossible > 0, -np.inf, summed(lambda logs: np.where(np.isneginf(logs), 0, logs)))
