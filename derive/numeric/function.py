"""The estimator as a Python function."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import find
from derive.errors import DataError, DeriveError, NoEstimateError
from derive.inference.solution import Solution
from derive.inference.statistics import Statistics
from derive.model.model import Model
from derive.numeric import inputs
from derive.numeric.guards import failure
from derive.numeric.lowering import make_plan
from derive.numeric.maximise import Peaks, find_peaks
from derive.numeric.newton import End
from derive.numeric.plan import Guard, Iterate, Plan
from derive.numeric.scheduler import NeedsDataError
from derive.numeric.source import compiled
from derive.numeric.task import Task

SUBSAMPLE = 2000
ENDS = {
    End.UNBOUNDED: "the objective grows without bound towards {point}",
    End.ENDLESS: "the objective keeps rising without reaching a maximum (the search was at {point}); separated classes, or data at a limit of the family, do this",
    End.FLAT: "the objective is level in some direction near {point}: the data cannot tell the unknowns apart, or it rises without end",
    End.STUCK: "the search found no maximum (it stopped at {point}); the objective may rise without end, as with separated classes or equal values",
    End.IMPOSSIBLE: "no allowed values of the unknowns were found that can produce these data",
}


@dataclass(frozen=True)
class _Route:
    """How to run the estimator for one set of keywords."""

    plan: Plan
    run: Callable[..., tuple]
    readers: dict[str, tuple[str, Callable[[str, Any], Any]]]  # keyword -> the model's name, and its reader
    samples: dict[str, list[str]]  # size -> the arrays of that length


class Estimator:
    """Takes the data and the known symbols by keyword, or the statistics in place of the data."""

    def __init__(self, model: Model, solution: Solution, statistics: Statistics, on_error: str = "raise") -> None:
        if on_error not in ("raise", "nan"):
            raise DeriveError(f"on_error is 'raise' or 'nan', not {on_error!r}")
        if solution.kind == "none":
            raise NoEstimateError(f"this model has no estimate for any data: {failure(solution.needs[0], model)}")
        self.model, self.solution, self.statistics, self.on_error = model, solution, statistics, on_error
        self._routes: dict[tuple[str, ...], _Route] = {}

    def __call__(self, /, *positional: Any, **given: Any) -> dict[str, Any]:
        if positional:
            raise DataError(
                f"pass the inputs by name, as in f({(*self.model.data, *self.model.singles, *self.model.known)[0]}=...)".replace(
                    "ᵢ", ""
                )
            )
        keys = tuple(given)
        route = self._routes.get(keys) or self._routes.setdefault(keys, self._route(keys))
        values = {name: read(name, given[key]) for key, (name, read) in route.readers.items()}
        values |= {
            size: inputs.sample_size({name: values[name] for name in names}) for size, names in route.samples.items()
        }
        call = _Call(route, values, inputs.batch_size(values), self.on_error)
        with np.errstate(all="ignore"):
            results = route.run(*[values[symbol.name] for symbol in route.plan.inputs], call.fail, call.solve)
        return dict(zip(route.plan.outputs, map(call.shaped, results), strict=True))

    def _route(self, keys: tuple[str, ...]) -> _Route:
        model, stand_for = self.model, self.statistics.stand_for
        names = {key: inputs.model_name(key, model.names) for key in keys}
        if len(set(names.values())) < len(keys):
            raise DataError("one input is given twice, under two spellings")
        inputs.check_keywords(names.values(), model, stand_for)
        data = [entry.base.name for entry in model.data]
        numbers = (*model.singles, *model.known)
        summaries = {stand_for[name]: sp.Symbol(name) for name in names.values() if name in stand_for}
        wanted = [*data, *map(str, numbers)]
        if not summaries and (missing := [name for name in wanted if name not in names.values()]):
            raise DataError(f"missing {inputs.listed(missing)}; the function takes {inputs.listed(wanted)}")
        try:
            plan = make_plan(
                model, self.solution, summaries, tuple(symbol for symbol in numbers if symbol.name in names.values())
            )
        except NeedsDataError as lack:
            needed = inputs.listed([f"{name} = {value}" for name, value in self.statistics.used.items()])
            instead = f"; in place of the data, give {needed}" if self.statistics.used else ""
            raise DataError(f"missing {lack.args[0]}{instead if lack.args[0].name in data else ''}") from None
        readers = {key: (name, inputs.as_sample if name in data else inputs.as_number) for key, name in names.items()}
        samples = {
            size.name: [entry.base.name for entry in model.data if index in entry.indices]
            for index, size in model.sizes.items()
        }
        return _Route(plan, compiled(plan), readers, {} if summaries else samples)


class _Call:
    """One call: its inputs, and which of its data sets have failed."""

    def __init__(self, route: _Route, values: dict[str, Any], batch: int | None, on_error: str) -> None:
        self.route, self.values, self.batch, self.on_error = route, values, batch, on_error
        self.failed: Any = False

    def shaped(self, result: Any) -> Any:
        if self.batch is None:
            return (
                float("nan") if self.failed else float(result.flat[0]) if type(result) is np.ndarray else float(result)
            )
        return np.where(self.failed, np.nan, np.broadcast_to(result, (self.batch, 1))[:, 0])

    def fail(self, guard: Guard, holds: Any) -> None:
        self._report(~np.ravel(holds), lambda row: guard.message + self._culprit(guard, row), guard.is_input)

    def _report(self, bad: Any, message: Callable[[int], str], is_input: bool) -> None:
        if not bad.any():
            return
        if self.on_error == "nan":
            self.failed = self.failed | bad
            return
        row = int(bad.argmax())
        where = f"data set {row} of the batch: " if len(bad) > 1 else ""
        raise DataError(where + message(row)) if is_input else NoEstimateError(f"{where}no estimate: {message(row)}")

    def _culprit(self, guard: Guard, row: int) -> str:
        """The first value that breaks the condition."""
        if guard.each is None:
            return ""
        parts = [*find(guard.each, Entry), *(symbol for symbol in symbols_in(guard.each) if symbol.name in self.values)]
        values = {part: self.values[getattr(part, "base", part).name] for part in parts}
        values = {part: value[row] if value.ndim == 2 else value for part, value in values.items()}
        if not symbols_in(guard.each) <= values.keys() | {
            index for entry in find(guard.each, Entry) for index in entry.indices
        }:
            return ""
        place = int(np.argmin(np.ravel(evaluate(guard.each, values))))
        bases = [entry.base for entry in find(guard.each, Entry)]
        shown = [
            f"{part.base}[{place}] is {value[place]:g}"
            if isinstance(part, Entry)
            else f"{part} is {np.ravel(value)[0]:g}"
            for part, value in values.items()
            if part not in bases
        ]
        return f", but {inputs.listed(shown)}"

    def solve(self, stage: Iterate, *parts: Any) -> Sequence[Any]:
        task = self._task(self.values, stage, *parts)
        best = find_peaks(task, self._hints(stage)).best()

        def message(row: int) -> str:
            point = ", ".join(
                f"{name} = {value:.4g}" for name, value in zip(stage.names, best.points[row], strict=True)
            )
            return ENDS[End(best.ends[row])].format(point=point)

        self._report(best.ends != End.CONVERGED, message, False)
        return best.points[0] if self.batch is None else best.points.T[:, :, None]

    def _task(
        self,
        values: dict[str, Any],
        stage: Iterate,
        value: Any,
        slopes: Any,
        kinks: Any,
        lower: tuple,
        upper: tuple,
        context: tuple,
    ) -> Task:
        low, high = (
            np.concatenate([np.broadcast_to(end, (self.batch or 1, 1)) for end in ends], 1) for ends in (lower, upper)
        )
        arrays = [name for names in self.route.samples.values() for name in names] or list(values)
        return Task(stage, value, slopes, kinks, low, high, context, [np.atleast_2d(values[name]) for name in arrays])

    def _hints(self, stage: Iterate) -> Array | None:
        """The peaks for a part of a long sample, so that only the last few steps see all of it."""
        longest = max((self.values[size] for size in self.route.samples), default=0)
        if self.batch or longest < 4 * SUBSAMPLE or not stage.value.stages:
            return None
        values, found = dict(self.values), list[Peaks]()
        for size, names in self.route.samples.items():
            picked = (
                np.random.default_rng(0).integers(0, int(values[size]), SUBSAMPLE)
                if values[size] > SUBSAMPLE
                else slice(None)
            )
            values |= {name: values[name][picked] for name in names}
            values[size] = np.float64(len(values[names[0]]))

        def record(*parts: Any) -> Array:
            found.append(find_peaks(self._task(values, *parts)))
            return found[0].points[0]

        self.route.run(*[values[symbol.name] for symbol in self.route.plan.inputs], lambda *_: None, record)
        peaks = found[0][found[0].ends == End.CONVERGED]
        close = peaks[peaks.heights > peaks.heights.max(initial=-np.inf) - 5 * np.sqrt(SUBSAMPLE)]
        return close.points[np.unique(close.heights.round(4), return_index=True)[1]]
