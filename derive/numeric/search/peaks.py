"""Where climbs have ended, and whether those places are truly peaks."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array
from derive.numeric.newton import Climb, End, Mask, Rows
from derive.numeric.search.task import Task

CLEARLY = 1e-7  # a difference in the objective that rounding does not explain


@dataclass(frozen=True)
class Peaks:
    """Where climbs ended. Each row belongs to one data set."""

    points: Array
    values: Array
    ends: NDArray[np.int_]
    owners: Rows

    def __getitem__(self, rows: NDArray | slice) -> "Peaks":
        return Peaks(self.points[rows], self.values[rows], self.ends[rows], self.owners[rows])

    def __add__(self, other: "Peaks") -> "Peaks":
        return Peaks(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))

    @property
    def converged(self) -> Mask:
        return self.ends == End.CONVERGED

    @property
    def margins(self) -> Array:
        return CLEARLY + 1e-12 * abs(np.nan_to_num(self.values, neginf=0))

    def best(self) -> "Peaks":
        """One row a data set, in order. A failed climb wins if it got clearly higher: then no peak is the maximum."""
        if (np.diff(self.owners) > 0).all():
            return self
        order = np.lexsort((-self.ends, self.values - self.margins * ~self.converged, self.owners))
        return self[order[np.r_[np.diff(self.owners[order]) != 0, True]]]


def confirmed(task: Task, result: Climb, owners: Rows) -> Peaks:
    """Far out on a slope that levels off, rounding can pass for a peak. A true one falls away on both sides."""
    errors = np.sqrt(np.einsum("rii->ri", result.spreads))
    rows, places = np.nonzero((errors > 3 * abs(result.points)) & (result.ends == End.CONVERGED)[:, None])
    if len(rows):
        reach = result.spreads[rows, places] / errors[rows, places, None]
        probes = result.points[rows, None] + reach[:, None] * np.array([[0.05], [-0.05]])
        lower, upper = task.lower[owners[rows], None], task.upper[owners[rows], None]
        inside = ((lower < probes) & (probes < upper) | (reach[:, None] == 0)).all(2)
        values = task.values_of_each(probes, owners[rows])
        falls = (values > -np.inf) & (values < result.values[rows, None] - CLEARLY)
        result.ends[rows[(inside & ~falls).any(1)]] = End.ENDLESS
    return Peaks(result.points, result.values, result.ends, owners)
