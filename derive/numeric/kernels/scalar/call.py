"""One call of an estimator: its inputs, which of its data sets have failed, and its searches."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import DataError, NoEstimateError, SearchError
from derive.numeric.compiler.kernels import everywhere
from derive.numeric.compiler.passes import is_chunked
from derive.numeric.culprit import culprit
from derive.numeric.inputs import in_batch
from derive.numeric.kernels.scalar.route import Route
from derive.numeric.newton import Mask
from derive.numeric.plan import Guard, Iterate
from derive.numeric.precision import beyond_floating_point
from derive.numeric.search.causes import error_for
from derive.numeric.search.maximise import maximum
from derive.numeric.search.multistart import find_peaks, hints_from
from derive.numeric.search.peaks import Peaks
from derive.numeric.search.task import Task, tolerance
from derive.numeric.search.undamped import undamped_alone

ONE, INFINITY = np.float64(1), np.float64("inf")
TOLERANCE = tolerance(1)
RESOLUTION = 1e-5  # of a search, in the spread of the observations as a share of their size


class Call:
    __slots__ = ("route", "values", "batch", "raises", "failed")

    def __init__(self, route: Route, values: dict[str, Any], batch: int | None, raises: bool) -> None:
        self.route, self.values, self.batch, self.raises = route, values, batch, raises
        self.failed: Any = False

    @np.errstate(all="ignore")
    def results(self) -> dict[str, Any]:
        route = self.route
        results = route.run(*map(self.values.__getitem__, route.inputs), self.fail, self.solve)
        shaped = float if self.batch is None and self.failed is False else self._shaped
        return dict(zip(route.outputs, map(shaped, results), strict=False))

    def _shaped(self, result: Any) -> Any:
        if self.batch is None:
            return np.nan
        values = result.ravel() + np.zeros(self.batch)
        return values if self.failed is False else np.where(self.failed, np.nan, values)

    def fail(self, guard: Guard, holds: Any) -> None:
        if not everywhere(holds):
            self.report(~np.ravel(holds), lambda row: self._guard_error(guard, row))

    def _guard_error(self, guard: Guard, row: int) -> DataError:
        if guard.is_input:
            found = culprit(guard, self._data_set(row))
            return DataError(guard.message + found.words, name=found.name, row=found.row)
        if limit := beyond_floating_point(self._arrays(row, self.route.arrays), guard.resolution):
            return limit
        if guard.cause is None:
            return SearchError(guard.message, name=guard.name)
        return NoEstimateError(f"no estimate: {guard.message}", cause=guard.cause, name=guard.name)

    def _arrays(self, row: int, names: list[str]) -> dict[str, Array]:
        values = self._data_set(row)
        return {name: values[name] for name in names if not is_chunked(values[name])}

    def report(self, bad: Mask, error_of: Callable[[int], DataError]) -> None:
        if not bad.any():
            return
        if not self.raises:
            self.failed = self.failed | bad
            return
        row = int(bad.argmax())
        error = error_of(row)
        if len(bad) > 1:
            error.args = (in_batch(row, error),)
        raise error

    def _data_set(self, row: int) -> dict[str, Any]:
        return {name: value[row] if value.ndim == 2 else value for name, value in self.values.items()}

    def solve(self, stage: Iterate, lower: tuple, upper: tuple, context: tuple) -> Any:
        program = self.route.program
        if program.is_plain and self.batch is None and self.failed is False:
            fixed = (TOLERANCE, *lower, *upper, *context)
            value, peak = undamped_alone(program.step, [*map(_inside, lower, upper)], fixed)
            if not math.isnan(value):
                return peak
        task = self._task(lower, upper, context)
        points, failed = np.full(task.lower.shape, np.nan), np.zeros(len(task.lower), bool)
        if len(owners := np.flatnonzero(~(failed | self.failed))):
            best = maximum(task, owners, self._hints)
            points[owners], failed[owners] = best.points, ~best.converged
            self.report(failed, lambda row: self._search_error(task, best[row : row + 1], row))
        return points[0] if self.batch is None else points.T[:, :, None]

    def _search_error(self, task: Task, peak: Peaks, row: int) -> DataError:
        observed = self._arrays(row, self.route.observed)
        doubt = "; it may be that no data have these statistics" if self.route.takes_statistics else ""
        return beyond_floating_point(observed, RESOLUTION) or error_for(
            task, peak, self.route.objective, observed, doubt
        )

    def _task(self, lower: tuple, upper: tuple, context: tuple) -> Task:
        rows = np.zeros((self.batch or 1, 1))
        low, high = (np.hstack([rows + end for end in ends]) for ends in (lower, upper))
        return Task(self.route.program, low, high, context)

    def _hints(self, task: Task) -> Peaks | None:
        """The peaks for a part of a long sample, so that only the last few steps read all of it."""
        if not (count := task.subsample_size):
            return None
        part, found = Call(self.route, self.route.subsample(self._data_set(0), count), None, False), []

        def record(stage: Iterate, *inputs: tuple) -> Array:
            smaller = part._task(*inputs)
            found.append(find_peaks(smaller, np.zeros(1, np.intp), part._hints(smaller)))
            return found[0].points[0]

        self.route.run(*map(part.values.__getitem__, self.route.inputs), lambda *_: None, record)
        return hints_from(found[0], count)


def _inside(lower: Any, upper: Any) -> Any:
    if upper == INFINITY:
        return ONE if lower == -INFINITY else lower + 1
    return upper - 1 if lower == -INFINITY else (lower + upper) / 2
