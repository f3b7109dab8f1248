"""The minimum of a quadratic plus an L1 term, within bounds. Zeros and bounds are met exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from derive.errors import NoEstimateError

DAMPING = 1e-14  # lets the linear system be solved when its columns are dependent


@dataclass
class Kinks:
    l1: Any
    lower: Any
    upper: Any
    is_bounded: bool
    must_be_unique: bool = True

    def height(self, point: Any) -> float:
        return self.l1 @ np.abs(point)

    def is_free(self, point: Any) -> Any:
        """Which entries are on neither a kink nor a bound."""
        free = (point != 0) | (self.l1 == 0)
        return free & (point > self.lower) & (point < self.upper) if self.is_bounded else free

    def needed(self, point: Any) -> Any:
        """The entries in which the objective must curve up."""
        return self.is_free(point) & (self.must_be_unique | (self.l1 == 0))

    def lowest(self, matrix: Any, vector: Any, start: Any) -> Any:
        """Minimise w'Aw/2 - b'w + the L1 term: solve for the free entries, then free those that want to move."""
        point, diagonal = start.copy(), matrix.diagonal() + 1e-300
        if not self.is_bounded and (guess := self._by_guessing_signs(matrix, vector, point, diagonal)) is not None:
            return guess
        for _ in range(1000 + 20 * len(point)):
            while self._towards_the_minimum(matrix, vector, point):
                pass
            slope = matrix @ point - vector
            moves = np.abs(self._alone(point, slope, diagonal) - point) * diagonal
            wanting = (~self.is_free(point) & (moves > 1e-12 * (np.abs(vector) + np.abs(slope + vector)))).nonzero()[0]
            if not len(wanting):
                return point
            for at in wanting[np.argsort(-moves[wanting] / np.sqrt(diagonal[wanting]))[:20]]:
                point[at] = self._alone(point[at], matrix[at] @ point - vector[at], diagonal[at], at)
        raise NoEstimateError("no estimate: the search did not settle, since the columns are nearly collinear")

    def _alone(self, here: Any, slope: Any, curvature: Any, at: Any = slice(None)) -> Any:
        """The best value of an entry while the others stay: a soft threshold."""
        wanted = here - slope / curvature
        shrunk = np.sign(wanted) * np.maximum(np.abs(wanted) - self.l1[at] / curvature, 0)
        return np.clip(shrunk, self.lower[at], self.upper[at]) if self.is_bounded else shrunk

    def _by_guessing_signs(self, matrix: Any, vector: Any, point: Any, diagonal: Any) -> Any:
        """Solve for the signs that one coordinate step suggests. Signs that confirm themselves give the minimum."""
        signs, plain = None, self.l1 == 0
        for _ in range(8):
            pull = vector - matrix @ point + diagonal * point
            free = (np.abs(pull) > self.l1) | plain
            last, signs = signs, np.copysign(self.l1, pull) * free
            if last is not None and (last == signs).all():
                return point
            point, chosen = np.zeros(len(point)), free.nonzero()[0]
            if len(chosen):
                root, point[chosen], failed = dposv(matrix.take(chosen, 0).take(chosen, 1), (vector - signs)[chosen])
                if failed or (root.diagonal() ** 2 / diagonal[chosen]).min() < 1e-10:
                    break
        return None

    def _towards_the_minimum(self, matrix: Any, vector: Any, point: Any) -> bool:
        """Move the free entries as far as their signs and bounds allow. True if one of them stopped the move."""
        free = self.is_free(point).nonzero()[0]
        if not len(free):
            return False
        here, l1, block = point[free], self.l1[free], matrix.take(free, 0).take(free, 1)
        block[np.diag_indices(len(free))] += DAMPING * len(free) * block.diagonal() + 1e-300
        step = dposv(block, vector[free] - matrix[free] @ point - l1 * np.sign(here))[1]
        wall = np.where(step > 0, self.upper[free], self.lower[free])
        wall = np.where((l1 > 0) & (here * step < 0) & (here * wall < 0), 0.0, wall)
        room = np.where(step == 0, np.inf, (wall - here) / step)
        first = room.argmin()
        point[free] = here + min(1, room[first]) * step
        if room[first] < 1:
            point[free[first]] = wall[first]
        return bool(room[first] < 1)
