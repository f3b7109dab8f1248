"""A vector model fitted to one data set."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.quadrature import Array
from derive.fitting.evolution import POLE
from derive.fitting.kernels import ends_of
from derive.fitting.profile import drop_for
from derive.fitting.result import Ends, Fit, Intervals, unboxed

NORMAL = "normal approximation"
GRID = 65  # points between the ends of an unknown, at which a report is tried
ZOOMS = 7  # each makes that grid 32 times finer


class VectorFit(Fit):
    def __init__(self, derivation: Any, fitted: Any) -> None:
        self.derivation, self._fitted, self._predictor = derivation, fitted, fitted
        self.estimates, self.labels = fitted.estimates, fitted.labels

    @property
    def n(self) -> int:
        return self._fitted.n

    @property
    def log_likelihood(self) -> float:
        return self._fitted.log_likelihood if self._exists else np.nan

    @property
    def _exists(self) -> bool:
        return not any(np.isnan(self.estimates[name]).any() for name in map(str, self.derivation.model.sought))

    @cached_property
    def _errors(self) -> tuple[dict[str, Any], str | None]:
        found, reason = (self._fitted.stderr, self._fitted.irregular) if self._exists else ({}, "there is no estimate")
        errors = {name: (found or {}).get(name, np.nan * value) for name, value in self.estimates.items()}
        has_gaps = any(np.isnan(each).any() for each in errors.values())
        return errors, reason or ("some estimates are on an edge of the parameter space" if has_gaps else None)

    @np.errstate(all="ignore")
    def _intervals(self, level: float) -> Intervals:
        fitted, model = self._fitted, self.derivation.model
        ends: Ends = {}
        for kernel in fitted.kernels if self._exists else ():
            ends |= ends_of(kernel, fitted.data.of_sample(kernel.sample), level, bool(model.priors))
        ends |= {name: self._approximate(name, level) for name in map(str, model.sought) if name not in ends}
        ends |= {name: self._of_report(name, ends) for name in map(str, model.reports)}
        names: dict[str, list[str]] = {}
        for name in self.estimates:
            names.setdefault(ends[name][2], []).append(name)
        method = "; the ".join(
            each + (f" ({', '.join(those)})" if len(names) > 1 else "") for each, those in names.items()
        )
        pairs = {name: (unboxed(ends[name][0]), unboxed(ends[name][1])) for name in self.estimates}
        has_gaps = any(np.isnan(pair).any() for pair in pairs.values())
        return Intervals(pairs, level, method, (self.withheld or "the search for an end failed") if has_gaps else None)

    def _approximate(self, name: str, level: float) -> tuple[Any, Any, str]:
        """On a log or logit scale where the space has bounds, so that the ends stay inside."""
        value, (lower, upper) = self.estimates[name], self._fitted.ranges[name]
        below, above = value - lower, upper - value
        reach = np.sqrt(2 * drop_for(level)) * self.stderr[name]

        def end(step: Any) -> Any:
            growth = np.exp(step * (1 / below + 1 / above))
            between = lower + (upper - lower) / (1 + above / (below * growth))
            one_sided = np.where(np.isfinite(below), lower + below * growth, upper - above / growth)
            is_open = np.isinf(below) & np.isinf(above)
            return np.where(is_open, value + step, np.where(np.isfinite(below + above), between, one_sided))

        return end(-reach), end(reach), NORMAL

    def _of_report(self, name: str, ends: Ends) -> tuple[Any, Any, str]:
        """A report is a function of one unknown, entry by entry, so it takes over that one's interval."""
        model, fitted = self.derivation.model, self._fitted
        unknown, at = self._unknown_in(name), list(map(str, model.reports)).index(name)
        low, high, method = ends[unknown]

        def report(grid: Array) -> Array:
            return np.array([fitted.function.reports(fitted.data.values | {unknown: each})[at] for each in grid])

        values = report(grid := np.linspace(low, high, GRID))
        rises = np.diff(values, axis=0)
        if not ((rises > 0).any(0) & (rises < 0).any(0)).any():
            return values.min(0), values.max(0), method
        return -_highest(lambda points: -report(points), grid), _highest(report, grid), method

    def _unknown_in(self, name: str) -> str:
        model = self.derivation.model
        symbols = model.reports.get(sp.Symbol(name), sp.Symbol(name)).free_symbols
        return next(each.name for each in symbols if each in model.sought)

    def axes(self, name: str) -> list[list[Any]]:
        """Columns go by their headers, where they were read from a table."""
        fitted, unknown = self._fitted, self._unknown_in(name)
        model = self.derivation.model
        shape = model.shapes.get(sp.Symbol(unknown), ())
        tables = {
            model.shapes[sp.Symbol(name)][-1]: each
            for name, each in self.headers.items()
            if sp.Symbol(name) in model.shapes
        }
        return [_named(fitted.data.places(model, axis), tables.get(axis, [])) for axis in shape]

    def predict_log_proba(self, frame: Any = None, /, **inputs: Any) -> Any:
        return self._fitted.predict_log_proba(**self._covariates(frame, inputs))


def _highest(function: Callable[[Array], Array], grid: Array) -> Array:
    """Entry by entry, on finer and finer grids around the best point; infinite where that closes in on a pole."""
    values = function(grid)
    usual, best = np.median(np.abs(values), axis=0), values.max(0)
    for _ in range(ZOOMS):
        around = (np.clip(values.argmax(0, keepdims=True) + side, 0, GRID - 1) for side in (-1, 1))
        low, high = (np.take_along_axis(grid, place, 0)[0] for place in around)
        values = function(grid := np.linspace(low, high, GRID))
    return np.where(values.max(0) - best > POLE * usual, np.inf, values.max(0))


def _named(axis: Any, headers: list[str]) -> list[Any]:
    """A range stands for the columns of an input; any other axis holds labels."""
    return headers if isinstance(axis, range) and len(axis) == len(headers) else np.asarray(axis).tolist()
