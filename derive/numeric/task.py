"""One numeric maximisation, for every data set of a batch."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.numeric.newton import Rows
from derive.numeric.plan import Iterate

MOST_VALUES = 4_000_000  # copied at a time when rows of a batch are picked out


@dataclass(frozen=True)
class Task:
    stage: Iterate
    value: Callable[..., tuple]
    slopes: Callable[..., tuple]
    kinks: Callable[..., tuple] | None
    lower: Array  # (data sets, unknowns)
    upper: Array
    context: Sequence[Any]
    data: Sequence[Array]  # each (data sets or 1, n): what tells where the maximum may lie

    def heights(self, points: Array, owners: Rows) -> Array:
        """The objective at each row of points, for the data set that owns it; -inf outside the space."""
        inside = np.flatnonzero(
            ((self.lower[owners] <= points) & (points <= self.upper[owners]) & np.isfinite(points)).all(1)
        )
        heights = np.full(len(points), -np.inf)
        heights[inside] = self._call(self.value, points[inside], owners[inside], 0.0, np.ones(len(inside)))[:, 0]
        return np.where(np.isnan(heights), -np.inf, heights)

    def derivatives(self, points: Array, owners: Rows, softness: float, scales: Array) -> tuple[Array, Array, Array]:
        values, width = self._call(self.slopes, points, owners, softness, scales), points.shape[1]
        places = np.zeros((width, width), int)
        places[np.triu_indices(width)] = np.arange(1 + width, values.shape[1])
        return values[:, 0], values[:, 1 : 1 + width], values[:, np.maximum(places, places.T)]

    def _call(
        self, function: Callable[..., tuple], points: Array, owners: Rows, softness: float, scales: Array
    ) -> Array:
        longest = max((each.shape[1] for each in self.context if each.ndim == 2), default=1)
        step, blocks = max(1, MOST_VALUES // longest), []
        for start in range(0, max(len(points), 1), step):
            part, rows = points[start : start + step], owners[start : start + step]
            context = [each[rows] if each.ndim == 2 and len(each) > 1 else each for each in self.context]
            results = function(*part.T[:, :, None], np.float64(softness), scales[start : start + step, None], *context)
            blocks.append(block := np.empty((len(part), len(results))))
            for column, result in enumerate(results):
                block[:, column : column + 1] = result
        return np.concatenate(blocks)
