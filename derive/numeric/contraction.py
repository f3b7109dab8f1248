"""The value of a formula that is written entry by entry, on data of any size.

A sum of products is one tensor contraction, and a sum within groups never builds a table of rows by groups.
"""

import math
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate, product_of
from derive.algebra.functions import FUNCTIONS
from derive.algebra.indexed.nodes import InverseEntry, LogDeterminant, Range
from derive.algebra.nodes import Area, Entry, Indicator, Series, Total, symbols_in
from derive.algebra.terms import factors, find, substitute

Lengths = Mapping[sp.Symbol, int]  # of the indices that are running
MOST_VALUES = 10**8  # in a partial product


class Tensor(NamedTuple):
    array: Any
    indices: tuple[sp.Symbol, ...] = ()

    def along(self, indices: Sequence[sp.Symbol]) -> Any:
        """With an axis for each of these, which has length 1 where it does not hold the index."""
        if self.indices == tuple(indices) or not self.indices:
            return self.array
        turned = self.array.transpose([self.indices.index(each) for each in indices if each in self.indices])
        return turned[tuple(slice(None) if each in self.indices else None for each in indices)]


class Contraction:
    """`values` holds the numbers and the sizes by name, and `codes` the places of labels, from 0."""

    def __init__(self, values: Mapping[str, Any], codes: Mapping[str, Any]) -> None:
        self.values, self.codes = dict(values), codes
        self._known: dict[tuple[sp.Basic, frozenset[sp.Symbol], tuple[int, ...]], Tensor] = {}

    def move(self, changes: Mapping[str, Any]) -> None:
        """What does not depend on these names is kept."""
        self.values |= changes
        moved = set(map(sp.Symbol, changes))
        self._known = {key: value for key, value in self._known.items() if moved.isdisjoint(key[1])}

    def __call__(self, expr: sp.Basic, ranges: Sequence[Range] = ()) -> Any:
        """The array with an axis for each range."""
        lengths = {index: self._length(size) for index, size in ranges}
        return np.broadcast_to(self._value(expr, lengths).along(list(lengths)), list(lengths.values()))[()]

    def _length(self, size: sp.Expr) -> int:
        return int(self._value(size, {}).array)

    def _value(self, expr: sp.Basic, lengths: Lengths) -> Tensor:
        names = symbols_in(expr)
        key = expr, names, tuple([length for index, length in lengths.items() if index in names])
        if key not in self._known:
            self._known[key] = self._work_out(expr, lengths)
        return self._known[key]

    def _work_out(self, expr: sp.Basic, lengths: Lengths) -> Tensor:
        if expr in lengths:
            return Tensor(np.arange(1.0, lengths[expr] + 1), (expr,))
        if expr.is_Symbol:
            return Tensor(self.values[expr.name])
        if not symbols_in(expr):
            return Tensor(evaluate(expr, {}))
        if isinstance(expr, Entry):
            return self._entries(self.values[expr.base.name], expr.indices, lengths)
        if isinstance(expr, Total):
            return self._total(expr, lengths)
        if isinstance(expr, (LogDeterminant, InverseEntry)):
            return self._of_matrix(expr, lengths)
        if self._are_places(expr, lengths):
            return _entrywise(np.equal, [self._place(side, lengths) for side in expr.args])
        if expr.is_Mul or (type(expr) in FUNCTIONS and not find(expr, (Area, Series))):
            return _entrywise(FUNCTIONS.get(type(expr), _product), [self._value(arg, lengths) for arg in expr.args])
        return self._by_the_interpreter(expr, lengths)

    def _by_the_interpreter(self, expr: sp.Basic, lengths: Lengths) -> Tensor:
        """Cases and integrals, as functions of their outermost entries and sums."""
        groups = [each for each in find(expr, Indicator) if self._are_places(each.args[0], lengths)]
        names = {part: sp.Dummy() for part in (*groups, *find(expr, (Entry, Total))) if part != expr}
        plain = substitute(expr, names)
        parts = {name: part for part, name in names.items()}
        used = list(symbols_in(plain))

        def function(*arrays: Any) -> Any:
            return evaluate(plain, dict(zip(used, arrays, strict=True)), max(map(np.ndim, arrays)) or 1)

        found = _entrywise(function, [self._value(parts.get(name, name), lengths) for name in used])
        return found if found.indices else Tensor(np.reshape(found.array, ())[()])

    def _are_places(self, test: sp.Basic, lengths: Lengths) -> bool:
        """Whether it equates two of the indices and labels."""
        sides = (side in lengths or (isinstance(side, Entry) and side.base.name in self.codes) for side in test.args)
        return isinstance(test, sp.Eq) and all(sides)

    def _place(self, index: sp.Expr, lengths: Lengths) -> Tensor:
        if index in lengths:
            return Tensor(np.arange(lengths[index]), (index,))
        return self._entries(self.codes[index.base.name], index.indices, lengths)

    def _entries(self, array: Any, indices: Sequence[sp.Expr], lengths: Lengths) -> Tensor:
        """One number stands for all the entries."""
        if not np.ndim(array):
            return Tensor(array)
        if all(index in lengths for index in indices) and len(set(indices)) == len(indices):
            return Tensor(array, tuple(indices))
        return _entrywise(lambda *places: array[places], [self._place(index, lengths) for index in indices])

    def _of_matrix(self, node: sp.Expr, lengths: Lengths) -> Tensor:
        """A matrix that is not positive definite gives nan."""
        table, *places = node.args
        batch = tuple(index for index in lengths if index in symbols_in(table))
        key = table, symbols_in(table), tuple(lengths[index] for index in batch)
        if key not in self._known:
            own = dict.fromkeys((table.index, table.body.index), self._length(table.args[2]))
            matrices = self._value(table.body.body, {**lengths, **own}).along([*batch, *own])
            self._known[key] = Tensor(_factorised(np.broadcast_to(matrices, [*key[2], *own.values()])), batch)
        (log_determinant, inverse), batch = self._known[key]
        return self._entries(inverse, [*batch, *places], lengths) if places else Tensor(log_determinant, batch)

    def _total(self, node: Total, lengths: Lengths) -> Tensor:
        lengths, bound = dict(lengths), list[sp.Symbol]()
        parts = self._opened(node, lengths, bound)
        tests = [part.args[0] for part in parts if self._picks_a_group(part, lengths, bound)]
        tests = list({test.rhs: test for test in tests}.values())
        tensors = [self._value(part, lengths) for part in parts if not part.args or part.args[0] not in tests]
        free = [index for index in lengths if index in symbols_in(node) and index not in bound]
        if not tests or any(test.rhs in tensor.indices for test in tests for tensor in tensors):
            tensors += [self._value(Indicator(test), lengths) for test in tests]
            return _contracted(tensors, free, bound, lengths)
        groups, labels = [test.rhs for test in tests], [self._place(test.lhs, lengths) for test in tests]
        shape = [lengths[group] for group in groups]
        cells = _entrywise(lambda *places: np.ravel_multi_index(places, shape), labels)
        if not cells.indices or not set(cells.indices) <= set(bound):
            return _contracted([*tensors, *(self._value(Indicator(t), lengths) for t in tests)], free, bound, lengths)
        rest = [index for index in free if index not in groups]
        rows = _contracted(tensors, [*cells.indices, *rest], bound, lengths).array
        sums = _by_cell(rows.reshape(cells.array.size, -1), cells.array.ravel(), math.prod(shape))
        return Tensor(sums.reshape(*shape, *(lengths[index] for index in rest)), (*groups, *rest))

    def _opened(self, node: Total, lengths: dict[sp.Symbol, int], bound: list[sp.Symbol]) -> list[sp.Expr]:
        """The factors of nested sums. A sum that holds nothing but the rows, such as wᵀx[i], is worked out alone."""
        lengths[node.index] = self._length(node.size)
        bound.append(node.index)
        parts = []
        for factor in factors(node.body):
            is_nested = isinstance(factor, Total) and factor.index not in lengths
            is_wide = len(symbols_in(factor) & lengths.keys()) > 1
            parts += self._opened(factor, lengths, bound) if is_nested and is_wide else [factor]
        return parts

    def _picks_a_group(self, factor: sp.Expr, lengths: Lengths, bound: list[sp.Symbol]) -> bool:
        """1{g[i] = k}, where k is free."""
        if not isinstance(factor, Indicator) or not isinstance(test := factor.args[0], sp.Eq):
            return False
        return isinstance(test.lhs, Entry) and test.rhs in lengths.keys() - bound and self._are_places(test, lengths)


def _entrywise(function: Any, tensors: Sequence[Tensor]) -> Tensor:
    indices = tuple(dict.fromkeys(index for each in sorted(tensors, key=_rank, reverse=True) for index in each.indices))
    return Tensor(function(*(each.along(indices) for each in tensors)), indices)


def _rank(tensor: Tensor) -> int:
    return len(tensor.indices)


def _product(*arrays: Any) -> Any:
    """The small ones first, which spares passes over the large."""
    return product_of(sorted(arrays, key=np.size))


def _contracted(tensors: list[Tensor], free: list[sp.Symbol], bound: list[sp.Symbol], lengths: Lengths) -> Tensor:
    """A factor first joins the smallest other one that has all its indices."""
    joined, pending = [], sorted(tensors, key=_rank)
    while pending:
        first = pending.pop(0)
        at = next((at for at, other in enumerate(pending) if set(first.indices) <= set(other.indices)), None)
        if at is None:
            joined.append(first)
        else:
            pending[at] = _entrywise(_product, [first, pending[at]])
    held = {index for each in joined for index in each.indices}
    joined += [
        Tensor(np.ones(lengths[index]), (index,)) for index in dict.fromkeys([*free, *bound]) if index not in held
    ]
    letters = {index: chr(ord("a") + at) for at, index in enumerate(lengths)}
    rule = ",".join("".join(map(letters.get, each.indices)) for each in joined) + "->" + "".join(map(letters.get, free))  # type: ignore[arg-type]
    arrays = [each.array for each in joined]
    path = _path(rule, tuple(map(np.shape, arrays))) if len(arrays) > 1 else False
    return Tensor(np.einsum(rule, *arrays, optimize=path), tuple(free))


@lru_cache(1024)
def _path(rule: str, shapes: tuple[tuple[int, ...], ...]) -> Any:
    return np.einsum_path(rule, *(np.broadcast_to(0.0, shape) for shape in shapes), optimize=("greedy", MOST_VALUES))[0]


def _by_cell(rows: Any, cells: Any, count: int) -> Any:
    if rows.shape[1] == 1:
        return np.bincount(cells, rows[:, 0], count)
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)), (count, len(cells))) @ rows


def _factorised(matrices: Any) -> tuple[Any, Any]:
    """The log-determinants and the inverses."""
    try:
        roots = np.linalg.cholesky(matrices)
    except np.linalg.LinAlgError:
        return np.full(matrices.shape[:-2], np.nan), np.full(matrices.shape, np.nan)
    halves = np.linalg.inv(roots)
    return 2 * np.log(np.einsum("...ii->...i", roots)).sum(-1), halves.swapaxes(-1, -2) @ halves
