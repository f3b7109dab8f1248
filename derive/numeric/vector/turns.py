"""Levels of unknowns that depend on each other, estimated in turns until nothing moves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimateError
from derive.numeric.guards import UNBOUNDED
from derive.numeric.search.causes import STILL_GAINING
from derive.numeric.vector.data import Data

MAX_TURNS = 2000
MEMORY = 5  # turns from which the next point is extrapolated
STALLED = 1e-8  # a move that is this small and no longer shrinks is the error of a level's own search
LAST_DIGITS, FIT_ERROR = 1e-13, 1e-10  # relative errors: of rounding, and of an exact fit to a few rows
RIVALS = 8  # other starts that are followed to their peaks


@dataclass
class Turns:
    levels: Sequence[Sequence[str]]  # the names of their unknowns
    update: Callable[[Data, int], None]  # gives one level its best values
    height: Callable[[Data], float]

    @property
    def names(self) -> list[str]:
        """Of the unknowns after the first level."""
        return [name for level in self.levels[1:] for name in level]

    def settle(self, data: Data, starts: Callable[[Data], Iterable[tuple[Data, int]]]) -> None:
        """The highest peak, from the data's values and from other `starts`, each with the level to update first."""
        self._alternate(data)
        rivals, best = [], self._sound_height(data)
        error = FIT_ERROR if not self._is_needle(data, best, STALLED) else LAST_DIGITS  # unless all groups are tight
        for rival, first in starts(data):
            with self._unless_unbounded(rival):
                self._turn(rival, first)
                rivals.append((self._sound_height(rival, error), rival))
        for _, rival in sorted(rivals, key=lambda pair: -pair[0])[:RIVALS]:
            with self._unless_unbounded(rival):
                self._alternate(rival, 1e-6)
                if self._sound_height(rival) > best + 1e-9 + 1e-11 * abs(best):
                    self._alternate(rival)
                    data.values, best = rival.values, self._sound_height(rival)
        self._require_one_peak(data)

    @contextmanager
    def _unless_unbounded(self, rival: Data) -> Iterator[None]:
        """A rival start may fail. But if the objective has no bound there, no peak is its maximum."""
        try:
            yield
        except DataError as error:
            if UNBOUNDED in str(error) or STILL_GAINING in str(error):
                raise
            self._sound_height(rival, STALLED)  # a trace of spread has a weight that hides all the other groups

    def _sound_height(self, data: Data, error: float = LAST_DIGITS) -> float:
        if self._is_needle(data, height := self.height(data), error):
            raise NoEstimateError(f"no estimate: the objective {UNBOUNDED}, as a group can be fitted exactly")
        return height

    def _is_needle(self, data: Data, height: float, error: float) -> bool:
        """A peak no wider than this relative error in the unknowns is a spread that has collapsed."""
        names = [name for level in self.levels for name in level]

        def nudged(by: float) -> float:
            moved = {name: data.values[name] * (1 + by * at) for at, name in enumerate(names, 1)}
            return self.height(replace(data, values=data.values | moved))

        return 0.1 + 1e-9 * abs(height) < 2 * height - nudged(error) - nudged(-error) < np.inf

    def _turn(self, data: Data, first: int = 0) -> None:
        for at in range(first, len(self.levels)):
            self.update(data, at)

    def _alternate(self, data: Data, tolerance: float = 1e-12) -> None:
        """Turns converge slowly, so the later levels are extrapolated from the last few (Anderson's method)."""
        ends = np.cumsum([np.size(data.values[name]) for name in self.names])[:-1]
        history: list[tuple[Any, Any]] = []

        def turn_from(point: Any) -> tuple[Any, Any, float]:
            data.values |= {
                name: part.reshape(np.shape(data.values[name]))[()]
                for name, part in zip(self.names, np.split(point, ends), strict=True)
            }
            self._turn(data)
            after = np.concatenate([np.ravel(data.values[name]) for name in self.names])
            return after, after - point, self.height(data)

        point, move, height = turn_from(np.concatenate([np.ravel(data.values[name]) for name in self.names]))
        floor, sizes = 1e-3 * np.abs(move) + 1e-300, []
        for count in range(1, MAX_TURNS):
            sizes.append(np.max(np.abs(move) / (np.abs(point) + floor)))
            if sizes[-1] <= tolerance or (count > MEMORY and sizes[-MEMORY] <= sizes[-1] < STALLED):
                return
            if count % 20 == 0:
                self._sound_height(data)
            history = [*history[-MEMORY:], (point, move)]
            points, moves = (np.diff(each, axis=0).T for each in zip(*history, strict=True))
            try:
                found = turn_from(point - points @ np.linalg.lstsq(moves, move)[0])
            except DataError:
                found = (point, move, -np.inf)
            if not found[2] >= height - 1e-11 * abs(height):
                found, history = turn_from(point), []
            point, move, height = found
        raise NoEstimateError(
            "no estimate: the unknowns did not settle; the objective may keep rising without a maximum"
        )

    def _require_one_peak(self, data: Data) -> None:
        """Started a little way off, the turns come back, unless the maximum is a ridge."""
        later = {name: data.values[name] for name in self.names}
        nudges = {name: 0.01 * np.where(value == 0, 1, value)[()] for name, value in later.items()}
        other = replace(data, values=data.values | {name: later[name] - nudges[name] for name in later})
        try:
            self._alternate(other)
        except DataError:
            return
        strays = [
            name for name in later if np.any(abs(other.values[name] - later[name]) > abs(nudges[name]) / 100 + 1e-12)
        ]
        if strays and np.isclose(self.height(other), self.height(data), rtol=1e-11):
            raise NoEstimateError(f"no estimate: in these data {strays[0]} is collinear with the groups' own unknowns")
