"""The minimum of a quadratic plus an L1 term, within bounds. Zeros and bounds are met exactly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from derive.errors import SearchError
from derive.numeric.compiler.kernels import smallest

DAMPING = 1e-14  # lets the linear system be solved when its columns are dependent
GUESSES = 16
CLEAR = 1e-6  # a pivot beside its diagonal; below this the normal equations keep too few digits
TIE = 1e-9  # a zero whose slope is this close to the L1 weight could be used as well as not


@dataclass
class Kinks:
    l1: Any
    lower: Any
    upper: Any
    is_bounded: bool
    must_be_unique: bool = True

    def penalty(self, point: Any) -> float:
        return self.l1 @ np.abs(point)

    def is_free(self, point: Any) -> Any:
        """Which entries are on neither a kink nor a bound."""
        free = (point != 0) | (self.l1 == 0)
        return free & (point > self.lower) & (point < self.upper) if self.is_bounded else free

    def needed(self, point: Any) -> Any:
        """The entries in which the objective must curve up."""
        return self.is_free(point) & (self.must_be_unique | (self.l1 == 0))

    def lowest(self, matrix: Any, vector: Any, start: Any) -> Any:
        """Minimise w'Aw/2 - b'w + the L1 term."""
        guess = self.guessed(matrix, vector, vector - matrix.dot(start) + matrix.diagonal() * start)
        return self.searched(matrix, vector, start) if guess is None else guess

    def guessed(self, matrix: Any, vector: Any, pull: Any) -> Any:
        """Solve for the signs that one coordinate step suggests. Signs that confirm themselves give the minimum.

        `pull` is minus the slope in each entry, with that entry at 0. The result is None unless it is clearly unique.
        """
        l1, others, last, root, found = self.l1, matrix.copy(), None, matrix, vector
        others.ravel()[:: len(l1) + 1] = 0
        for turn in range(0 if self.is_bounded else GUESSES):
            chosen, signed = ((force := abs(pull)) > l1).nonzero()[0], np.copysign(l1, pull)
            right = (vector - signed)[chosen]
            if last == (last := (chosen.tobytes(), right.tobytes())):
                is_regular = not len(chosen) or smallest(root.diagonal() ** 2 / matrix.diagonal()[chosen]) > CLEAR
                if not is_regular or np.count_nonzero(force < l1 * (1 - TIE)) + len(chosen) < len(l1):
                    break
                (point := np.zeros(len(l1)))[chosen] = found
                return point
            block = matrix.take(chosen, 0).take(chosen, 1)
            root, found, failed = dposv(block, right) if len(chosen) else (block, right, False)
            if failed:
                break
            pull = vector - found.dot(others.take(chosen, 0))
            if turn > 1:  # with correlated columns the signs would flip to and fro, so now they must pass through 0
                pull[chosen] *= signed[chosen] * found >= 0
        return None

    def searched(self, matrix: Any, vector: Any, start: Any) -> Any:
        """Solve for the free entries, then free those that want to move."""
        point, diagonal = start.copy(), matrix.diagonal() + 1e-300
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
        raise SearchError("the search failed: it did not settle, as happens when the columns are nearly collinear")

    def _alone(self, here: Any, slope: Any, curvature: Any, at: Any = slice(None)) -> Any:
        """The best value of an entry while the others stay: a soft threshold."""
        wanted = here - slope / curvature
        shrunk = np.sign(wanted) * np.maximum(np.abs(wanted) - self.l1[at] / curvature, 0)
        return np.clip(shrunk, self.lower[at], self.upper[at]) if self.is_bounded else shrunk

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
