"""One numeric maximisation, for every data set of a batch: its compiled functions, its box and its data."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Area, Reduction, Series
from derive.algebra.quadrature import Array
from derive.algebra.terms import find
from derive.numeric.compiler.passes import as_floats, rows_of
from derive.numeric.iterate import (
    between_kinks,
    has_bare_index,
    numbered,
    towards_the_space,
    turn_sizes,
    with_own_widths,
)
from derive.numeric.newton import Derivatives, Rows
from derive.numeric.plan import Iterate, Plan
from derive.numeric.residuals import residuals
from derive.numeric.search.cuts import Cut, cuts_of
from derive.numeric.search.undamped import step_plan, undamped, undamped_alone
from derive.numeric.search.units import Units, units_of
from derive.numeric.source import compiled

MOST_VALUES = 1_000_000  # copied at a time when rows of a batch are picked out
SUBSAMPLE = 2000  # observations that the search for all peaks reads
THINNING = 24
LARGEST_PART = 500_000
Function = Callable[..., tuple]


class Program:
    """The functions of a search. Each is compiled when it is first needed, and most data need only `step`."""

    def __init__(self, stage: Iterate) -> None:
        self.stage = stage
        self.is_smooth = not stage.is_softened and not stage.choices
        # One real peak, and the data enter only through statistics: undamped Newton is then worth a try.
        self.is_plain = self.is_smooth and stage.single_peak and stage.whole is None and not stage.value.stages

    @cached_property
    def uses_order(self) -> bool:
        """Whether the place of an observation matters, so that a part of the sample cannot stand for it."""
        return has_bare_index(self.stage.objective, [node.index for node in find(self.stage.objective, Reduction)])

    @cached_property
    def step(self) -> Function:
        return compiled(step_plan(self.stage), hurried=True)

    @cached_property
    def value(self) -> Function:
        return compiled(self.stage.value, hurried=not self.stage.is_softened)

    @cached_property
    def derivatives(self) -> Function:
        return compiled(self.stage.derivatives, hurried=True)

    @cached_property
    def kinks(self) -> Function:
        return compiled(self.stage.kinks or Plan(self.stage.context, (), {}))

    @cached_property
    def residuals(self) -> list[sp.Tuple]:
        return residuals(self.stage)

    @cached_property
    def residual_factors(self) -> Function:
        return compiled(Plan(self.stage.context, (), numbered([factor for row in self.residuals for factor in row])))

    @cached_property
    def cuts(self) -> list[Cut]:
        return cuts_of(self.stage)

    @cached_property
    def within_cells(self) -> "Program":
        symbols = self.stage.symbols
        confined = [symbols[cut.unknown] for cut in self.cuts if cut.kinks]
        return Program(between_kinks(self.stage, confined, [symbols[cut.unknown] for cut in self.cuts if cut.is_level]))

    @cached_property
    def towards_the_space(self) -> "Program":
        return Program(towards_the_space(self.stage))

    @cached_property
    def with_own_widths(self) -> "Program":
        return Program(with_own_widths(self.stage))

    @cached_property
    def turn_sizes(self) -> Function:
        return compiled(turn_sizes(self.stage))

    @cached_property
    def units(self) -> Units:
        return units_of(self.stage.objective, self.stage.symbols)

    @cached_property
    def gauges(self) -> Function:
        return compiled(Plan(self.stage.context, (), numbered(self.units.gauges)))


def tolerance(count: float) -> np.float64:
    """The gain that undamped Newton may leave. It is about the square of the error, in standard errors."""
    return np.float64(1e-19 * max(count, 30) ** 1.5)


@dataclass(frozen=True)
class Task:
    """Points are rows, and their `owners` say to which data sets they belong."""

    program: Program
    lower: Array  # (data sets, unknowns)
    upper: Array
    context: Sequence[Any]  # data of shape (n,) or (data sets, n), and numbers

    @property
    def stage(self) -> Iterate:
        return self.program.stage

    @cached_property
    def length(self) -> int:
        """How many observations one value of the objective reads."""
        return max([1, *(each.shape[-1] for each in self.context if each.ndim)])

    @cached_property
    def effort(self) -> int:
        """The same, where an integral for each observation counts as many."""
        return self.length * (30 if find(self.stage.objective, (Area, Series)) else 1)

    @property
    def subsample_size(self) -> int:
        """How many observations to search first; 0 where that would not help."""
        is_long = self.effort >= 4 * SUBSAMPLE and self.length >= SUBSAMPLE // 2
        if not is_long or len(self.lower) > 1 or self.stage.choices or self.program.uses_order:
            return 0
        return max(min(self.length // THINNING, LARGEST_PART), min(SUBSAMPLE, self.length // 4))

    def of_data_set(self, owner: int) -> "Task":
        return Task(self.program, self.lower[owner, None], self.upper[owner, None], rows_of(self.context, [owner]))

    def values(self, points: Array, owners: Rows) -> Array:
        """The objective; -inf outside the space, and where it has no finite value."""
        inside = np.flatnonzero(((self.lower[owners] <= points) & (points <= self.upper[owners])).all(1))
        values = np.full(len(points), -np.inf)
        if len(inside):
            values[inside] = self._call(self.program.value, points[inside], owners[inside], 0, np.ones(len(inside)))[0]
        return np.where(np.isfinite(values), values, -np.inf)

    def values_of_each(self, points: Array, owners: Rows) -> Array:
        """For points of shape (owners, tries, unknowns)."""
        return self.values(points.reshape(-1, points.shape[2]), owners.repeat(points.shape[1])).reshape(
            points.shape[:2]
        )

    def turn_sizes(self, points: Array, owners: Rows) -> Array:
        """One row for each kink."""
        return self._call(self.program.turn_sizes, points, owners, 0, np.ones(len(owners)))

    def listed(self, function: Function, owners: Rows) -> list[Array]:
        """The outputs of a function of the data alone, each with one row for each of the owners."""
        context = [as_floats(np.asarray(each))[()] for each in rows_of(self.context, owners)]
        return [np.atleast_2d(values) + np.zeros((len(owners), 1)) for values in function(*context)]

    def derivatives(self, owners: Rows, softness: float, scales: Array) -> Derivatives:
        """For a climb whose rows have these owners."""
        width = self.lower.shape[1]
        places = np.zeros((width, width), np.intp)
        places[np.triu_indices(width)] = 1 + width + np.arange(width * (width + 1) // 2)

        def at(points: Array, rows: Rows) -> tuple[Array, Array, Array]:
            values = self._call(self.program.derivatives, points, owners[rows], softness, scales[rows])
            return values[0], values[1 : 1 + width].T, values[np.maximum(places, places.T)].T

        return at

    def undamped(self, points: Array, owners: Rows) -> tuple[Array, Array]:
        if len(points) == 1 == len(self.lower) and all(each.ndim < 2 for each in self.context):
            fixed = [tolerance(self.length), *self.lower[0], *self.upper[0], *self.context]
            value, point = undamped_alone(self.program.step, points[0], fixed)
            return np.array([point]), np.array([value])
        found = []
        for part, context in self._parts(owners):
            lower, upper = (_columns(ends[owners[part]]) for ends in (self.lower, self.upper))
            found.append(undamped(self.program.step, points[part], [tolerance(self.length), *lower, *upper, *context]))
        peaks, values = zip(*found, strict=True)
        return np.concatenate(peaks), np.concatenate(values)

    def _call(self, function: Function, points: Array, owners: Rows, softness: float, scales: Array) -> Array:
        """The outputs, one a row."""
        blocks = []
        for part, context in self._parts(owners):
            results = function(*_columns(points[part]), np.float64(softness), scales[part, None], *context)
            blocks.append(block := np.empty((len(results), len(owners[part]), 1)))
            for row, result in zip(block, results, strict=True):
                row[:] = result
        return np.concatenate(blocks, 1)[:, :, 0]

    def _parts(self, owners: Rows) -> Iterator[tuple[slice, Sequence[Any]]]:
        if len(self.lower) == 1 or (len(owners) == len(self.lower) and (np.diff(owners) == 1).all()):
            yield slice(None), self.context
            return
        step = max(1, MOST_VALUES // max(self.length, 20))
        for start in range(0, len(owners), step):
            yield slice(start, start + step), rows_of(self.context, owners[start : start + step])


def _columns(table: Array) -> Array:
    return table[0] if len(table) == 1 else table.T.copy()[:, :, None]
