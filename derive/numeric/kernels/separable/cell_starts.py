"""Other starts for block coordinate ascent. A cell that is fitted closely can have a peak of its own, or no bound."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from derive.errors import DataError
from derive.inference.stages import ByLevel, Indexed, Level
from derive.numeric.data import Data

MOST_CELLS = 200  # of each level
COPIES, ROUNDS = 1000, 4


@dataclass
class CellStarts:
    part: ByLevel
    parameters: Sequence[Indexed]
    tables: Sequence[str]  # the names of the data
    update: Callable[[Data, int], None]  # gives one level its best values

    def __call__(self, data: Data) -> Iterator[tuple[Data, int]]:
        """The data with the other levels fitted to one cell alone, and the level of that cell."""
        for at, level in enumerate(self.part.levels):
            for rows, columns in self._cells(data, level):
                # Where the cell is too small to settle the other unknowns, they can fit further rows as well.
                for extra in range(len(self.parameters)):
                    chosen = np.append(np.flatnonzero(rows), np.flatnonzero(~rows)[:extra])
                    with suppress(DataError):
                        yield self._fitted_to(data, at, chosen, columns), at
                        break

    def _cells(self, data: Data, level: Level) -> Iterator[tuple[Any, slice]]:
        """The smallest first, as they are the easiest to fit."""
        cells = data.cells(level.by)
        order = np.argsort(np.bincount(cells), kind="stable")
        width = data.values[self.part.data].shape[1] if level.per_column else 1
        for number in range(min(count, MOST_CELLS) if (count := len(order) * width) > 1 else 0):
            cell, column = divmod(number, width)
            yield cells == order[cell], slice(column, column + 1) if level.per_column else slice(None)

    def _fitted_to(self, data: Data, at: int, rows: Any, columns: slice) -> Data:
        has_priors = bool(self.part.scalar.priors)  # copies of the rows outweigh them, and more so at each round
        own, places = self._part_of(data, np.tile(rows, 1 + has_priors * COPIES // len(rows)), columns)
        others = [other for other in range(len(self.part.levels)) if other != at]
        for other in others:
            self.update(own, other)
        with suppress(DataError):
            for level in [at, *others] * ROUNDS * has_priors:
                self.update(own, level)
        start = replace(data, values=dict(data.values))
        for name in (name for other in others for name in self.part.levels[other].unknowns):
            value = np.array(data.values[name])
            value[places[name]] = own.values[name]
            start.values[name] = value[()]
        return start

    def _part_of(self, data: Data, rows: Any, columns: slice) -> tuple[Data, dict[str, Any]]:
        """Also where each parameter's remaining entries are in the whole."""
        own, kept, places = Data(dict(data.values), n=len(rows)), {}, dict[str, Any]()
        for name in {name for each in self.parameters for name in each.by}:
            kept[name], own.codes[name] = np.unique(data.codes[name][rows], return_inverse=True)
            own.labels[name] = data.labels[name][kept[name]]
        for name in self.tables:
            table = data.values[name][rows]
            own.values[name] = table[:, columns] if table.ndim == 2 else table
        for each in (each for each in self.parameters if each.sought or np.ndim(data.values[each.name])):
            places[each.name] = (*np.ix_(*(kept[name] for name in each.by)), *([columns] if each.per_column else []))
            own.values[each.name] = np.asarray(data.values[each.name])[places[each.name]]
        return own, places
