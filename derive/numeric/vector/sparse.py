"""A scalar family on a sparse table. The zeros of a column are all alike, so they are counted and never stored."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, Reduction, Total, symbols_in
from derive.algebra.terms import find, substitute
from derive.errors import DataError
from derive.model.vector.parts import Indexed
from derive.numeric.vector.data import Data


def _rows(x: Any) -> Any:
    return np.repeat(np.arange(x.shape[0]), np.diff(x.indptr))


def sparse_statistics(x: Any, cells: Any, sizes: Any, derivation: Any, is_by_column: bool) -> dict[str, Any]:
    """The statistics of every column of every cell, which the scalar estimator takes in place of the data."""
    [size], [variable] = derivation.model.sizes.values(), derivation.model.data[:1]
    definitions = {**derivation.solution.definitions, **{sp.Symbol(k): v for k, v in derivation.statistics.items()}}
    places, count = cells[_rows(x)] * x.shape[1] + x.indices, len(sizes) * x.shape[1]
    values: dict[sp.Basic, Any] = {size: np.repeat(sizes, x.shape[1]) * 1.0}
    zeros = values[size] - np.bincount(places, minlength=count)
    refusal = DataError(f"this model cannot use {variable.base} as a sparse matrix; pass {variable.base}.toarray()")

    def of(expr: sp.Basic) -> Any:
        for name in symbols_in(expr) - values.keys() - {variable.base}:
            if name not in definitions:
                raise refusal
            values[name] = of(definitions[name])
        sums = {node: sp.Dummy() for node in find(expr, Reduction)}
        return evaluate(substitute(expr, sums), values | {dummy: summed(node) for node, dummy in sums.items()})

    def summed(node: Reduction) -> Any:
        if not isinstance(node, Total) or find(node.body, Reduction) or find(node.body, Entry) != [variable]:
            raise refusal
        stored = evaluate(
            node.body,
            {name: value[places] for name, value in values.items() if name in symbols_in(node.body)}
            | {variable: x.data * 1.0},
        )
        return np.bincount(places, stored, count) + np.where(
            zeros > 0, zeros * evaluate(node.body, values | {variable: np.float64(0)}), 0
        )

    if not is_by_column or not derivation.statistics or derivation.kind != "closed":
        raise refusal
    return {name: of(sp.Symbol(name)) for name in (*derivation.statistics, size.name)}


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
    stored = log_density({key: table[cells[rows], x.indices] for key, table in tables.items()} | {name: x.data * 1.0})

    def summed(part: Callable[[Any], Any]) -> Any:
        return part(at_zero).sum(1)[cells] + np.bincount(
            rows, part(stored) - part(at_zero)[cells[rows], x.indices], x.shape[0]
        )

    impossible = summed(lambda logs: 1.0 * np.isneginf(logs))
    return np.where(impossible > 0, -np.inf, summed(lambda logs: np.where(np.isneginf(logs), 0, logs)))
