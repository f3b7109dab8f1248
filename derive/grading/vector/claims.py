"""A formula for a vector or for its entries, and the array that it gives."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Group
from derive.algebra.vector.value import value
from derive.grading.reading.statements import Side, Statement
from derive.grading.vector.question import FAILURES, Values
from derive.grading.vector.reader import IDENTITY


@dataclass(frozen=True)
class VectorClaim:
    unknown: sp.Symbol
    indices: tuple[sp.Symbol, ...]
    exponent: int  # 2 for sigma^2
    sides: list[Side]
    statement: Statement
    has_hat: bool = True


def claim_of(statement: Statement, hats: dict[sp.Symbol, sp.Symbol]) -> VectorClaim | None:
    head, *sides = statement.sides
    base, exponent = head.value.args if head.value.is_Pow else (head.value, 1)
    base = base.args[0] if isinstance(base, Group) else base
    name, indices = (base.base, base.indices) if isinstance(base, Entry) else (base, ())
    unknown = next((unknown for unknown, hat in hats.items() if name in (unknown, hat)), None)
    if unknown is None or not sides or exponent not in (1, 2) or statement.is_supposed or statement.is_interval:
        return None
    if [side.value for side in sides] == [hats[unknown]]:  # put in w = w_hat
        return None
    is_general = all(index.is_Symbol for index in indices) and len(set(indices)) == len(indices)
    return VectorClaim(unknown, indices, int(exponent), sides, statement, name != unknown) if is_general else None


def arrays_of(formula: sp.Expr, indices: tuple[sp.Symbol, ...], shape: tuple[int, ...], world: Values) -> Iterator[Any]:
    """Each way of reading it that has a value: theta_{jk} may have the class first or last, and I has any size."""
    lengths = dict.fromkeys(length for each in world.values() for length in np.shape(each))
    for size in [*shape[-1:], *lengths] if formula.has(IDENTITY) else [1]:
        for order in permutations(indices):
            with suppress(*FAILURES):
                yield _table(formula, order, shape, {**world, IDENTITY: np.eye(size)})


def _table(formula: sp.Expr, indices: tuple[sp.Symbol, ...], shape: tuple[int, ...], world: Values) -> Any:
    if not indices:
        return np.asarray(value(formula, world), float)
    rows = (world | {indices[0]: np.float64(at)} for at in range(1, shape[0] + 1))
    return np.array([_table(formula, indices[1:], shape[1:], row) for row in rows])


def matches(array: Any, truth: Any, tolerance: float = 1e-6) -> bool:
    return np.squeeze(array).shape == np.squeeze(truth).shape and np.allclose(
        np.squeeze(array), np.squeeze(truth), tolerance, 1e-8
    )
