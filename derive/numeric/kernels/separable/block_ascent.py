"""Block coordinate ascent: levels of unknowns that depend on each other, each updated until nothing moves."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimateError, SearchError
from derive.numeric.data import Data

MAX_SWEEPS = 2000
MEMORY = 5  # sweeps from which the next point is extrapolated
STALLED = 1e-8  # a move that is this small and no longer shrinks is the error of a level's own search
LAST_DIGITS, FIT_ERROR = 1e-13, 1e-10  # relative errors: of rounding, and of an exact fit to a few rows
RIVALS = 8  # other starts that are followed to their peaks


class Collapsing(SearchError):
    """A spread may be 0, and then the objective has no bound."""


@dataclass
class BlockAscent:
    levels: Sequence[Sequence[str]]  # the names of their unknowns
    update: Callable[[Data, int], None]  # gives one level its best values
    objective: Callable[[Data], float]

    @property
    def names(self) -> list[str]:
        """Of the unknowns after the first level."""
        return [name for level in self.levels[1:] for name in level]

    def settle(self, data: Data, starts: Callable[[Data], Iterable[tuple[Data, int]]]) -> None:
        """The highest peak, from the data's values and from other `starts`, each with the level to update first."""
        self._alternate(data)
        rivals, best = [], self._sound_value(data)
        is_tight = self._is_spike(data, best, STALLED)  # then a narrow peak is no sign of a collapse
        fit_error, search_error = (LAST_DIGITS, LAST_DIGITS) if is_tight else (FIT_ERROR, STALLED)
        for rival, first in starts(data):
            with self._unless_unbounded(rival, search_error):
                self._sweep(rival, first)
                rivals.append((self._sound_value(rival, fit_error), rival))
        for _, rival in sorted(rivals, key=lambda pair: -pair[0])[:RIVALS]:
            with self._unless_unbounded(rival, search_error):
                self._alternate(rival, 1e-6)
                if self._sound_value(rival) > best + 1e-9 + 1e-11 * abs(best):
                    self._alternate(rival)
                    data.values, best = rival.values, self._sound_value(rival)
        self._require_one_peak(data)

    @contextmanager
    def _unless_unbounded(self, rival: Data, error: float) -> Iterator[None]:
        """A rival start may fail. But if the objective has no bound there, no peak is its maximum."""
        try:
            yield
        except Collapsing:
            raise
        except DataError as failure:
            if isinstance(failure, NoEstimateError) and failure.cause == "unbounded":
                raise
            self._sound_value(rival, error)  # a trace of spread has a weight that hides all the other groups

    def _sound_value(self, data: Data, error: float = LAST_DIGITS) -> float:
        if not self._is_spike(data, value := self.objective(data), error):
            return value
        if self._is_spike(data, value, LAST_DIGITS):
            raise NoEstimateError(
                "no estimate: the objective grows without bound, as a group can be fitted exactly", cause="unbounded"
            )
        raise Collapsing(
            "the search failed: a group can be fitted so nearly exactly that rounding decides whether its spread is 0"
        )

    def _is_spike(self, data: Data, value: float, error: float) -> bool:
        """A peak no wider than this relative error in the unknowns is a spread that has collapsed."""
        names = [name for level in self.levels for name in level]

        def nudged(by: float) -> float:
            moved = {name: data.values[name] * (1 + by * at) for at, name in enumerate(names, 1)}
            return self.objective(replace(data, values=data.values | moved))

        return 0.1 + 1e-9 * abs(value) < 2 * value - nudged(error) - nudged(-error) < np.inf

    def _sweep(self, data: Data, first: int = 0) -> None:
        for at in range(first, len(self.levels)):
            self.update(data, at)

    def _alternate(self, data: Data, tolerance: float = 1e-12) -> None:
        """Sweeps converge slowly, so the later levels are extrapolated from the last few (Anderson's method)."""
        ends = np.cumsum([np.size(data.values[name]) for name in self.names])[:-1]
        history: list[tuple[Any, Any]] = []

        def sweep_from(point: Any) -> tuple[Any, Any, float]:
            data.values |= {
                name: part.reshape(np.shape(data.values[name]))[()]
                for name, part in zip(self.names, np.split(point, ends), strict=True)
            }
            self._sweep(data)
            after = np.concatenate([np.ravel(data.values[name]) for name in self.names])
            return after, after - point, self.objective(data)

        point, move, value = sweep_from(np.concatenate([np.ravel(data.values[name]) for name in self.names]))
        floor, sizes = 1e-3 * np.abs(move) + 1e-300, []
        for count in range(1, MAX_SWEEPS):
            sizes.append(np.max(np.abs(move) / (np.abs(point) + floor)))
            if sizes[-1] <= tolerance or (count > MEMORY and sizes[-MEMORY] <= sizes[-1] < STALLED):
                return
            if count % 20 == 0:
                self._sound_value(data)
            history = [*history[-MEMORY:], (point, move)]
            points, moves = (np.diff(each, axis=0).T for each in zip(*history, strict=True))
            try:
                found = sweep_from(point - points @ np.linalg.lstsq(moves, move)[0])
            except DataError:
                found = (point, move, -np.inf)
            if not found[2] >= value - 1e-11 * abs(value):
                found, history = sweep_from(point), []
            point, move, value = found
        raise SearchError("the search failed: the unknowns did not settle, so the objective may have no maximum")

    def _require_one_peak(self, data: Data) -> None:
        """Started a little way off, the sweeps come back, unless the maximum is a ridge."""
        later = {name: data.values[name] for name in self.names}
        nudges = {name: 0.01 * np.where(each == 0, 1, each)[()] for name, each in later.items()}
        other = replace(data, values=data.values | {name: later[name] - nudges[name] for name in later})
        try:
            self._alternate(other)
        except DataError:
            return
        strays = [
            name for name in later if np.any(abs(other.values[name] - later[name]) > abs(nudges[name]) / 100 + 1e-12)
        ]
        if strays and np.isclose(self.objective(other), self.objective(data), rtol=1e-11):
            raise NoEstimateError(
                f"no estimate: in these data {strays[0]} is collinear with the groups' own unknowns",
                cause="flat",
                name=strays[0],
            )
