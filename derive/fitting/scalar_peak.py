"""A block of numbers around its estimate: its surface, and which kind of interval suits it."""

from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.quadrature import Array
from derive.algebra.terms import depends, substitute
from derive.fitting.formulas import Formulas, Values
from derive.fitting.intervals import APPROXIMATE_POSTERIOR, POSTERIOR, PROFILE, PROFILE_AT_EDGE, Ends, drop_for
from derive.fitting.posterior import node_count, posterior_ends
from derive.fitting.profile import profile_ends
from derive.fitting.summaries import from_statistics
from derive.fitting.surface import Surface
from derive.model.names import base_of
from derive.numeric.data import Data
from derive.numeric.kernels.kernel import Withheld
from derive.numeric.kernels.scalar.kernel import ScalarKernel
from derive.numeric.precise import has_cancelled, precise_sum

formulas_of = lru_cache(32)(Formulas)


class ScalarPeak:
    def __init__(self, kernel: ScalarKernel, data: Data) -> None:
        self.block, self.model, self.data, self.has_data = kernel.block, kernel.model, data, not data.has_statistics
        self.point = np.array([data.values[self.model.own(u).name] for u in self.model.sought], float)
        self.point **= [1 + (unknown in self.model.squares) for unknown in self.model.sought]

    @cached_property
    def formulas(self) -> Formulas:
        return formulas_of(self.block)

    def sizes(self) -> dict[str, Any]:
        return {index.name: self.values[size] for index, size in self.model.sizes.items()}

    @cached_property
    def values(self) -> Values:
        formulas, model = self.formulas, self.model
        names = (*map(base_of, model.data), *model.singles, *model.known)
        values = {name: np.asarray(self.data.values.get(name.name, np.nan), float)[()] for name in names}
        values |= dict(zip(formulas.anchors.values(), self.point, strict=True))
        if not self.has_data:
            return values | self._sums_from_statistics(values)
        values |= {size: np.float64(self.data.sizes[index.name]) for index, size in model.sizes.items()}
        return values | formulas.sums(values)

    def _sums_from_statistics(self, values: Values) -> Values:
        formulas, model = self.formulas, self.model
        stand_for, hats = self.block.named.stand_for, self.block.solution.hats
        given = {name: value for name, value in values.items() if not np.isnan(value)}
        given |= {stand_for[name]: value for name, value in self.data.values.items() if name in stand_for}
        given |= dict(zip(map(hats.get, model.sought), self.point, strict=True))
        statistics = {name: value for name, value in formulas.definitions.items() if name not in hats.values()}
        wanted = {**formulas.constants, **{size: size for size in model.sizes.values()}}
        return dict(zip(wanted.values(), from_statistics(list(wanted), given, statistics), strict=True))

    def log_likelihood(self) -> float:
        batch = self.formulas.log_likelihood
        if not self._has(batch.context):
            return np.nan
        [[rough, bulk]] = batch.at(self.values)(self.point[None])
        if not self.has_data or not has_cancelled(rough, bulk):
            return rough
        values = self.values | dict(zip(self.model.sought, self.point, strict=True))
        return precise_sum(_spelled_out(self.block.objective.log_likelihood, self.formulas), values, rough)

    def _has(self, names: list[sp.Symbol]) -> bool:
        return self.has_data or not any(np.isnan(self.values[name]).any() for name in names)

    @cached_property
    def surface(self) -> Surface:
        formulas, model, values, width = self.formulas, self.model, self.values, len(self.point)
        if not self._has(formulas.objectives.context):
            lacking = [name.name for name in (*model.sizes.values(), *model.known) if np.isnan(values[name])]
            advice = f"give {' and '.join(lacking)} too" if lacking else "give the data"
            raise Withheld(f"these statistics settle the estimate, but not its precision; {advice}")
        lower, upper = self._box()
        self.point = np.clip(self.point, lower, upper)  # a square root and its square differ by rounding

        def objectives(points: Array) -> Array:
            found = formulas.objectives.at(values)(points)[:, 0]
            return np.where(np.isnan(found), -np.inf, found)

        def derivatives(points: Array) -> tuple[Array, Array, Array]:
            table = formulas.derivatives.at(values)(points)
            return table[:, 0], table[:, 1 : 1 + width], table[:, 1 + width :].reshape(-1, width, width)

        search, places = self.block.solution.search, dict(enumerate(model.sought))
        return Surface(
            self.point,
            lower,
            upper,
            objectives,
            derivatives,
            formulas.targets.at(values),
            lambda points: formulas.slopes.at(values)(points).reshape(len(points), -1, width),
            np.array([[depends(each, [unknown]) for unknown in model.sought] for each in formulas.named.values()]),
            formulas.objectives.cost(values),
            single_peak=search.single_peak if search else self.block.solution.smooth,
            is_smooth=not formulas.has_kinks,
            whole=tuple(at for at, u in places.items() if u in model.integers and u not in model.choices),
            choices={at: np.array(model.choices[u], float) for at, u in places.items() if u in model.choices},
        )

    def _box(self) -> tuple[Array, Array]:
        lower, upper = np.full(len(self.point), -np.inf), np.full(len(self.point), np.inf)
        for (place, side, _), end in zip(self.formulas.bounds, self._limits, strict=False):
            ends, tighter = (lower, np.fmax) if side > 0 else (upper, np.fmin)
            ends[place] = tighter(ends[place], end)
        return lower, upper

    @cached_property
    def _limits(self) -> Array:
        return self.formulas.limits.at(self.values)(self.point[None])[0]

    def standard_errors(self) -> dict[str, Any]:
        if self.block.irregular:
            raise Withheld(self.block.irregular)
        return dict(zip(self.formulas.named, self.surface.standard_errors(), strict=True))

    def ends(self, level: float) -> Ends:
        table, method = self._table_of_ends(level)
        return {name: (low, high, method) for name, (low, high) in zip(self.formulas.named, table, strict=True)}

    def _table_of_ends(self, level: float) -> tuple[Array, str]:
        surface = self.surface
        if self.model.priors and node_count(surface):
            return posterior_ends(surface, self._log_measure, level), POSTERIOR
        if not np.isfinite(surface.top):
            raise Withheld("the objective cannot be evaluated at the estimate")
        drops, pins = np.full(len(surface.uses), drop_for(level)), self._pins()
        if pins.any():
            from scipy.special import gammaincinv

            # At an edge that the data set, the drop to the true value is exponential, not half a chi-squared.
            drops = np.where(pins > 0, gammaincinv(np.maximum(pins, 1), level), drops)
        method = APPROXIMATE_POSTERIOR if self.model.priors else PROFILE_AT_EDGE if pins.any() else PROFILE
        return profile_ends(surface, drops), method

    def _pins(self) -> Array:
        """For each target, the number of edges of the support that hold its unknowns back."""
        formulas, rooms = self.formulas, self._limits[len(self.formulas.bounds) :]
        held = np.array([[depends(edge, [u]) for u in self.model.sought] for edge in formulas.edges], bool)
        held = held.reshape(len(rooms), len(self.point))
        active = held[rooms <= 1e-9 * (held * np.abs(self.point)).sum(1)]
        return np.minimum((self.surface.uses @ active.T).sum(1), active.any(0).sum())

    def _log_measure(self, points: Array) -> Array:
        """A density in sigma becomes one in sigma^2, or the other way round."""
        model, logs = self.model, np.zeros(len(points))
        stated = {base_of(law.variable): law.variable for law in model.priors}
        for unknown, values in zip(model.sought, points.T, strict=True):
            if unknown in model.squares and unknown not in stated:
                logs -= np.log(values) / 2
            elif stated.get(unknown, unknown).is_Pow:
                logs += (float(stated[unknown].exp) - 1) * np.log(np.abs(values))
        return logs


def _spelled_out(expr: sp.Expr, formulas: Formulas) -> sp.Expr:
    """With the sums that the names of statistics stand for."""
    while symbols_in(expr) & formulas.definitions.keys():
        expr = substitute(expr, formulas.definitions)
    return expr
