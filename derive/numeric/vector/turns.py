"""Levels of unknowns that depend on each other, estimated in turns until nothing moves."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimateError
from derive.numeric.vector.data import Data

MAX_TURNS = 2000
MEMORY = 5  # turns from which the next point is extrapolated


@dataclass
class Turns:
    names: list[str]  # of the unknowns after the first level
    turn: Callable[[Data], None]  # updates each level once
    height: Callable[[Data], float]

    def settle(self, data: Data) -> None:
        self._alternate(data)
        self._require_one_peak(data)

    def _alternate(self, data: Data) -> None:
        """Turns converge slowly, so the later levels are extrapolated from the last few (Anderson's method)."""
        ends = np.cumsum([np.size(data.values[name]) for name in self.names])[:-1]
        history: list[tuple[Any, Any]] = []

        def turn_from(point: Any) -> tuple[Any, Any, float]:
            data.values |= {
                name: part.reshape(np.shape(data.values[name]))[()]
                for name, part in zip(self.names, np.split(point, ends), strict=True)
            }
            self.turn(data)
            after = np.concatenate([np.ravel(data.values[name]) for name in self.names])
            return after, after - point, self.height(data)

        point, move, height = turn_from(np.concatenate([np.ravel(data.values[name]) for name in self.names]))
        floor = 1e-3 * np.abs(move)
        for _ in range(MAX_TURNS):
            if (np.abs(move) <= 1e-12 * (np.abs(point) + floor)).all():
                return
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
