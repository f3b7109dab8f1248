"""Free coordinates for an unknown array, in which a search cannot leave its domain.

Each kind acts on rows of coordinates, one row for each entry, vector of probabilities or matrix.
"""

from typing import Any

import numpy as np


class Coordinates:
    """The values themselves."""

    width = 1  # coordinates in a row

    def values(self, u: Any) -> Any:
        return u

    def of_values(self, values: Any) -> Any:
        return values

    def jacobian(self, u: Any) -> Any:
        """For each row, the derivative of each value in each coordinate."""
        return np.ones((len(u), 1, 1))

    def bend(self, u: Any, slope: Any) -> Any:
        """For each row, the second derivatives of the values, weighted by the objective's slope in them."""
        return np.zeros((len(u), 1, 1))

    @property
    def logarithms(self) -> Any:
        """Which coordinates of a row are the logarithm of a distance from an edge."""
        return np.zeros(self.width, bool)


class OpenRange(Coordinates):
    """A logarithm opens one bound, and a logit two. The bounds may be arrays, and may be infinite."""

    def __init__(self, lower: Any, upper: Any) -> None:
        self.lower, self.upper = lower, upper
        self.has_lower, self.has_upper = np.isfinite(lower), np.isfinite(upper)
        self.is_bounded = self.has_lower | self.has_upper

    def _by_bounds(self, both: Any, lower: Any, upper: Any, neither: Any) -> Any:
        return np.where(self.has_lower, np.where(self.has_upper, both, lower), np.where(self.has_upper, upper, neither))

    def values(self, u: Any) -> Any:
        between = self.lower + (self.upper - self.lower) / (1 + np.exp(-u))
        return self._by_bounds(between, self.lower + np.exp(u), self.upper - np.exp(-u), u)

    def of_values(self, values: Any) -> Any:
        below, above = np.log(values - self.lower), np.log(self.upper - values)
        return self._by_bounds(below - above, below, -above, values)

    def derivative(self, u: Any) -> Any:
        return self._by_bounds((self.upper - self.lower) / (2 + 2 * np.cosh(u)), np.exp(u), np.exp(-u), 1)

    def jacobian(self, u: Any) -> Any:
        return self.derivative(u)[:, :, None]

    def bend(self, u: Any, slope: Any) -> Any:
        return (slope * self._by_bounds(-np.tanh(u / 2), 1, -1, 0))[:, :, None] * self.jacobian(u)

    @property
    def logarithms(self) -> Any:
        return np.ones(1, bool)


class LogRatios(Coordinates):
    """Of each probability to the last."""

    def __init__(self, length: int) -> None:
        self.width = length - 1

    def values(self, u: Any) -> Any:
        scores = np.column_stack([u, np.zeros(len(u))])
        odds = np.exp(scores - scores.max(1, keepdims=True))
        return odds / odds.sum(1, keepdims=True)

    def of_values(self, values: Any) -> Any:
        return np.log(values[:, :-1] / values[:, -1:])

    def jacobian(self, u: Any) -> Any:
        p = self.values(u)
        return p[:, :, None] * (np.eye(self.width + 1, self.width) - p[:, None, :-1])

    def bend(self, u: Any, slope: Any) -> Any:
        p = self.values(u)
        pull = (p * (slope - (p * slope).sum(1, keepdims=True)))[:, :-1, None]
        mixed = pull * p[:, None, :-1]
        return pull * np.eye(self.width) - mixed - mixed.swapaxes(1, 2)

    @property
    def logarithms(self) -> Any:
        return np.ones(self.width, bool)


class CholeskyFactor(Coordinates):
    """The lower triangle of L in L Lᵀ, with the logarithms of its diagonal."""

    def __init__(self, length: int) -> None:
        self.length, (self.rows, self.columns) = length, np.tril_indices(length)
        self.width = len(self.rows)

    @property
    def logarithms(self) -> Any:
        return self.rows == self.columns

    def _root(self, u: Any) -> tuple[Any, Any]:
        """Also the derivative of each of its entries in its own coordinate."""
        root, rates = np.zeros((len(u), self.length, self.length)), np.exp(u * self.logarithms)
        root[:, self.rows, self.columns] = np.where(self.logarithms, rates, u)
        return root, rates

    def values(self, u: Any) -> Any:
        root = self._root(u)[0]
        return (root @ root.swapaxes(1, 2)).reshape(len(u), -1)

    def of_values(self, values: Any) -> Any:
        entries = np.linalg.cholesky(values.reshape(-1, self.length, self.length))[:, self.rows, self.columns]
        return np.where(self.logarithms, np.log(np.abs(entries)), entries)

    def jacobian(self, u: Any) -> Any:
        root, rates = self._root(u)
        half = np.einsum("au,rbu,ru->rabu", np.eye(self.length)[:, self.rows], root[:, :, self.columns], rates)
        return (half + half.swapaxes(1, 2)).reshape(len(u), -1, self.width)

    def bend(self, u: Any, slope: Any) -> Any:
        (root, rates), slope = self._root(u), slope.reshape(-1, self.length, self.length)
        both = slope + slope.swapaxes(1, 2)
        shared = both[:, self.rows[:, None], self.rows] * (self.columns[:, None] == self.columns)
        own = (both @ root)[:, self.rows, self.columns] * rates * self.logarithms
        return shared * rates[:, :, None] * rates[:, None] + own[:, :, None] * np.eye(self.width)
