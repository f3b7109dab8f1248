"""Sums over the rows of a table, by group, a block at a time."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from derive.numeric.compiler.passes import as_floats
from derive.numeric.data import stretches
from derive.numeric.inputs import is_sparse

FEW_GROUPS = 32
Summand = Callable[[Any, Any], Any]  # some rows of a dense table and their groups -> the values to add up
_identity = cache(np.eye)


def group_sums(x: Any, cells: Any, count: int, summand: Summand = lambda block, _: block) -> Any:
    """The sum of the rows of each group. `summand` sees each block of a dense table while it is in the cache."""
    if is_sparse(x):
        if count <= FEW_GROUPS:
            return (x.T @ _identity(count).take(cells, 0)).T
        return (_members(cells, count).tocsr() @ x).toarray()
    sums: Any = None
    for rows in stretches(len(x), x.shape[1] + min(count, FEW_GROUPS), at_least=count):
        more = _block_sums(summand(as_floats(x[rows]), cells[rows]), cells[rows], count)
        sums = more if sums is None else sums + more
    return sums


def _block_sums(block: Any, cells: Any, count: int) -> Any:
    """For very few groups, a product with a vector for each is quicker than one with a matrix."""
    if count > FEW_GROUPS:
        return _members(cells, count) @ block
    members = _identity(count).take(cells, 1)
    return (members[:, None] @ block)[:, 0] if count <= 4 else members @ block


def _members(cells: Any, count: int) -> Any:
    from scipy.sparse import csc_array

    return csc_array((np.ones(len(cells)), cells, np.arange(len(cells) + 1)), (count, len(cells)))
