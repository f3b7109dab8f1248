"""The places of the labels that a caller passes to a formula."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Binder, Entry
from derive.algebra.terms import find
from derive.errors import DataError


def is_label_test(test: sp.Basic) -> bool:
    """g[i] = k"""
    return isinstance(test, sp.Eq) and isinstance(test.lhs, Entry) and test.rhs.is_Symbol


class Labels:
    """The sorted labels are the places. If some never occur, that cannot be told, so they must be 1 to K already."""

    def __init__(self, expr: sp.Basic, arrays: Mapping[sp.Basic, Any]) -> None:
        self.expr, self.arrays = expr, arrays
        self._places: dict[tuple[sp.Symbol, int], Any] = {}

    def places(self, name: sp.Symbol, count: int) -> Any:
        """From 0."""
        if (name, count) not in self._places:
            seen = np.unique(np.concatenate([np.ravel(self.arrays[each]) for each in self._on_the_axis_of(name)]))
            if len(seen) != count and not set(seen.tolist()) <= set(range(1, count + 1)):
                problem = f"{name} has {len(seen)} different labels for {count} places"
                raise DataError(f"{problem}; where some never occur, pass the places, from 1 to {count}")
            ordered = seen if len(seen) == count else np.arange(1, count + 1)
            self._places[name, count] = np.searchsorted(ordered, np.asarray(self.arrays[name]))
        return self._places[name, count]

    def _on_the_axis_of(self, name: sp.Symbol) -> set[sp.Symbol]:
        """Such as a and b, in s[a[i]] - s[b[i]]."""
        uses = [(test.lhs.base, test.rhs) for test in find(self.expr, sp.Eq) if is_label_test(test)]
        for node in find(self.expr, Entry):
            uses += [(each.base, (node.base, at)) for at, each in enumerate(node.indices) if isinstance(each, Entry)]
        axes = {axis for label, axis in uses if label == name and not self._has_several_sizes(axis)}
        return {name, *(label for label, axis in uses if axis in axes)}

    def _has_several_sizes(self, index: object) -> bool:
        """One letter may serve the sums over two groupings."""
        return len({node.args[2] for node in find(self.expr, Binder) if node.index == index}) > 1
