"""The compiled plan of a block of numbers, for one set of keywords."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.inference.solution import Solution
from derive.inference.statistics import Statistics
from derive.model.model import Model
from derive.numeric.guards import objective_name
from derive.numeric.inputs import missing
from derive.numeric.lowering import make_plan
from derive.numeric.plan import Iterate, Plan
from derive.numeric.scheduler import NeedsDataError
from derive.numeric.search.task import Program
from derive.numeric.source import compiled


class Route:
    def __init__(self, model: Model, solution: Solution, statistics: Statistics, names: Sequence[str]) -> None:
        self.names, self.plan = names, _planned(model, solution, statistics, names)
        self.run = compiled(self.plan)
        self.inputs, self.outputs = [symbol.name for symbol in self.plan.inputs], list(self.plan.outputs)
        data = [entry for entry in model.data if entry.base.name in names]
        samples = {
            size.name: [each.base.name for each in data if index in each.indices] for index, size in model.sizes.items()
        }
        self.samples = {size: arrays for size, arrays in samples.items() if arrays}
        self.observed = [entry.base.name for entry in data if entry.base in model.observed]
        self.arrays = [entry.base.name for entry in data]
        self.takes_statistics = any(name in statistics.stand_for for name in names)
        self.objective = objective_name(model)

    @cached_property
    def program(self) -> Program:
        return Program(next(stage for stage in self.plan.stages if isinstance(stage, Iterate)))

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


def _planned(model: Model, solution: Solution, statistics: Statistics, names: Sequence[str]) -> Plan:
    summaries = {statistics.stand_for[name]: sp.Symbol(name) for name in names if name in statistics.stand_for}
    numbers = tuple(symbol for symbol in (*model.singles, *model.known) if symbol.name in names)
    try:
        return make_plan(model, solution, summaries, numbers)
    except NeedsDataError as lack:
        [symbol] = lack.args
        is_data = symbol in (entry.base for entry in model.data)
        raise missing([symbol.name], statistics.used if is_data else {}) from None
