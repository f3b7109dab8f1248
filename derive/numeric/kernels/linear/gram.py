"""Least squares from XᵀX, Xᵀy and yᵀy, by way of a small table that has the same products."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import SearchError
from derive.inference.blocks.sufficient import Statistic
from derive.numeric.checks import SINGULAR
from derive.numeric.data import Data
from derive.numeric.kernels.linear.design import Design, Terms
from derive.numeric.statistics import impossible, set_length

TOLERANCE = 1e-7  # by which rounding may make the products contradict each other
CANCELLED = 1e-11  # a sum of squares this small beside its terms has too few digits left


class Gram:
    """The sum of squares at w is |target - design w|^2 + left_over, which is nan without yᵀy."""

    def __init__(self, statistics: Mapping[str, Statistic], terms: Terms, data: Data) -> None:
        self.names = {role: each.name for role, each in statistics.items()}
        given = {role: data.values[name] for role, name in self.names.items() if name in data.values}
        self.squares = given.get("squares", np.nan)
        rows, self.target = self._root(given["gram"], given["moment"])
        self.left_over = self.squares - self.target @ self.target
        if self.left_over < -TOLERANCE * self.squares:
            name = self.names["squares"]
            raise impossible(f"{name} is less than the {self.target @ self.target:g} that the columns explain", name)
        if "means" in given:  # the products are of centred columns, and one more row stands for the means
            first = np.sqrt(data.n) * np.r_[1, given["means"], given["mean"]]
            rows = np.vstack([first[:-1], np.column_stack([np.zeros(len(rows)), rows])])
            self.target = np.r_[first[-1], self.target]
        if (rank := rows.any(1).sum()) > (count := data.sizes.get(terms.part.rows[0].name, np.inf)):
            raise impossible(f"{count} observations cannot span {rank} dimensions", self.names["gram"])
        self.design, self.widths = Design(rows), self._widths(terms, rows.shape[1], data)
        self.data = replace(data, n=len(rows))

    def _root(self, gram: Any, moment: Any) -> tuple[Any, Any]:
        scale = np.sqrt(gram.diagonal() + (gram.diagonal() == 0))
        sizes, axes = np.linalg.eigh(gram / scale / scale[:, None])
        is_kept, pull = sizes > SINGULAR, axes.T @ (moment / scale)
        if np.abs(pull[~is_kept]).sum() > 100 * TOLERANCE * np.abs(pull).sum():
            name = self.names["moment"]
            raise impossible(f"{name} is no combination of the columns of {self.names['gram']}", name)
        roots = np.sqrt(sizes * is_kept)
        return roots[:, None] * axes.T * scale, np.where(is_kept, pull / roots, 0)

    def _widths(self, terms: Terms, width: int, data: Data) -> list[int]:
        """At most one term has several columns."""
        own, name = terms.part.terms, self.names["gram"]
        widths = [max(1, width - len(own) + 1) if term.each else 1 for term in own]
        if sum(widths) != width:
            raise impossible(f"{name} has a row for each coefficient, so it needs {sum(widths)}", name)
        for term, count in zip(own, widths, strict=True):
            if term.each:
                set_length(data, terms.model.shapes[sp.Symbol(term.name)][-1], count, name)
        return widths

    def sum_of_squares(self, w: Any) -> Any:
        gaps = self.target - self.design.times(w)
        explained = np.abs(w) @ np.sqrt(self.design.gram().diagonal())
        bulk = self.squares + (0 if "means" in self.names else explained**2)
        if (total := gaps @ gaps + self.left_over) <= CANCELLED * bulk:
            raise SearchError(f"the fit is exact to the digits of {self.names['squares']}, so it shows no spread")
        return total
