"""A vector model fitted to one data set."""

from functools import cached_property
from typing import Any

import numpy as np

from derive.numeric.fitting.result import Fit, Intervals

WALD = "normal approximation (on a log or logit scale where the space is bounded)"


class VectorFit(Fit):
    def __init__(self, derivation: Any, fitted: Any) -> None:
        self.derivation, self._fitted, self._predictor = derivation, fitted, fitted
        self.estimates, self.n, self.labels = fitted.estimates, fitted.n, fitted.labels

    @cached_property
    def log_likelihood(self) -> float:
        return self._fitted.log_likelihood

    @cached_property
    def _errors(self) -> tuple[dict[str, Any], str | None]:
        found = self._fitted.stderr or {}
        errors = {name: found.get(name, np.nan * value) for name, value in self.estimates.items()}
        on_edge = any(np.isnan(each).any() for each in errors.values())
        return errors, self._fitted.irregular or ("some estimates are on an edge of the space" if on_edge else None)

    def _intervals(self, level: float) -> Intervals:
        ends = {name: self._wald(name, level) for name in self.estimates}
        return Intervals(ends, level, WALD, self.withheld)

    @np.errstate(all="ignore")
    def _wald(self, name: str, level: float) -> tuple[Any, Any]:
        return None, None

    def axes(self, name: str) -> list[list[Any]]:
        return self._fitted.axes.get(name, [])
