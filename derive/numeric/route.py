"""How to run an estimator for one set of keywords. It is worked out at the first call that uses them."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import DataError
from derive.inference.solution import Solution
from derive.inference.statistics import Statistics
from derive.model.model import Model
from derive.numeric import inputs
from derive.numeric.guards import objective_name
from derive.numeric.lowering import make_plan
from derive.numeric.plan import Iterate, Plan
from derive.numeric.scheduler import NeedsDataError
from derive.numeric.search.task import Program
from derive.numeric.source import compiled


class Route:
    def __init__(self, model: Model, solution: Solution, statistics: Statistics, keys: tuple[str, ...]) -> None:
        names = [inputs.model_name(key, model.names) for key in keys]
        if len(set(names)) < len(keys):
            raise DataError("one input is given twice, under two spellings")
        inputs.check_keywords(names, model, statistics.stand_for)
        self.plan = _planned(model, solution, statistics, names)
        self.run = compiled(self.plan)
        self.inputs, self.outputs = [symbol.name for symbol in self.plan.inputs], list(self.plan.outputs)
        data = [entry for entry in model.data if entry.base.name in names]
        samples = {
            size.name: [each.base.name for each in data if index in each.indices] for index, size in model.sizes.items()
        }
        self.samples = {size: arrays for size, arrays in samples.items() if arrays}
        self.observed = [entry.base.name for entry in data if entry.base in model.observed]
        self.arrays = [entry.base.name for entry in data]
        self.readers = [(name, inputs.as_sample if name in self.arrays else inputs.as_number) for name in names]
        self.takes_statistics = any(name in statistics.stand_for for name in names)
        self.objective = objective_name(model)

    @cached_property
    def program(self) -> Program:
        return Program(next(stage for stage in self.plan.stages if isinstance(stage, Iterate)))

    def read(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], int | None]:
        """The plan's inputs by name, and the size of the batch if there is one."""
        values, is_batch = {}, False
        for (name, read), value in zip(self.readers, given.values(), strict=False):
            values[name] = value = read(name, value)
            is_batch |= value.ndim == 2
        for size, names in self.samples.items():
            values[size] = inputs.sample_size(values, names)
        return values, inputs.batch_size(values) if is_batch else None

    def subsample(self, values: Mapping[str, Any], count: int) -> dict[str, Any]:
        """The inputs of one data set, with at most so many observations of each sample."""
        smaller = {name: value[0] if value.shape == (1,) else value for name, value in values.items()}
        for size, names in self.samples.items():
            stride = max(1, int(values[size]) // count)
            picked = np.arange(0, int(values[size]) - stride + 1, stride)
            picked += np.random.default_rng(0).integers(0, stride, len(picked))  # the data may repeat a pattern
            smaller |= {name: np.asarray(values[name][picked], float) for name in names}
            smaller[size] = np.float64(len(picked))
        return smaller


def _planned(model: Model, solution: Solution, statistics: Statistics, names: list[str]) -> Plan:
    data, numbers = [entry.base.name for entry in model.data], (*model.singles, *model.known)
    summaries = {statistics.stand_for[name]: sp.Symbol(name) for name in names if name in statistics.stand_for}
    wanted = [*data, *(symbol.name for symbol in numbers)]
    if not summaries and (missing := [name for name in wanted if name not in names]):
        raise DataError(f"missing {inputs.listed(missing)}; the function takes {inputs.listed(wanted)}")
    try:
        return make_plan(model, solution, summaries, tuple(symbol for symbol in numbers if symbol.name in names))
    except NeedsDataError as lack:
        [symbol] = lack.args
        needed = inputs.listed([f"{name} = {value}" for name, value in statistics.used.items()])
        instead = f"; in place of the data, give {needed}" if statistics.used and symbol.name in data else ""
        raise DataError(f"missing {symbol}{instead}") from None
