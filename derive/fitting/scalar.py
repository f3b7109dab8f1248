"""A scalar model fitted to one data set, or to a batch of them."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import DataError
from derive.fitting.prediction import Predictor
from derive.fitting.result import POSTERIOR, PROFILE, Fit, Intervals, unboxed
from derive.fitting.sample import Sample
from derive.fitting.surface import WithheldError
from derive.numeric.function import Estimator
from derive.numeric.inputs import as_numbers, model_name

if TYPE_CHECKING:
    from derive.inference.blocks.scalar import ScalarBlock


class ScalarFit(Fit):
    def __init__(self, derivation: "ScalarBlock", inputs: Mapping[str, Any], estimates: dict[str, Any]) -> None:
        self.derivation, self.model, self.estimates = derivation, derivation.model, estimates
        # Copied, since the caller may fill the same arrays again before asking for the standard errors.
        self.given = {
            model_name(key, self.model.names): np.array(as_numbers(key, value)) for key, value in inputs.items()
        }
        self.data_names = {entry.base.name for entry in self.model.data}

    def __reduce__(self) -> tuple[type, tuple[Any, ...], dict[str, Any]]:
        """What has been compiled for this fit is left out."""
        source = {"headers": self.headers, "dropped": self.dropped}
        return type(self), (self.derivation, self.given, self.estimates), source

    @cached_property
    def _sets(self) -> list[Sample]:
        if not np.ndim(first := next(iter(self.estimates.values()))):
            return [Sample(self.derivation, self.given, self.estimates)]

        def row(values: Mapping[str, Any], at: int) -> dict[str, Any]:
            return {k: v[at] if np.ndim(v) > (k in self.data_names) else v for k, v in values.items()}

        return [Sample(self.derivation, row(self.given, at), row(self.estimates, at)) for at in range(len(first))]

    @np.errstate(all="ignore")
    def _gathered(self, result: Callable[[Sample], Any], shape: tuple[int, ...]) -> tuple[Array, str | None]:
        """The result of each data set along a last axis, and the first reason for which one is withheld."""
        results, reasons, is_batch = [], [], np.ndim(next(iter(self.estimates.values()))) > 0
        for at, each in enumerate(self._sets):
            try:
                results.append(result(each))
            except WithheldError as reason:
                results.append(np.full(shape, np.nan))
                reasons.append((f"data set {at} of the batch: " if is_batch else "") + str(reason))
        return np.stack(results, -1) if is_batch else np.asarray(results[0]), next(iter(reasons), None)

    @cached_property
    def n(self) -> int | None:
        return self._sets[0].count

    @cached_property
    def log_likelihood(self) -> Any:
        return unboxed(self._gathered(Sample.log_likelihood, ())[0])

    @cached_property
    def _errors(self) -> tuple[dict[str, Any], str | None]:
        errors, reason = self._gathered(Sample.standard_errors, (len(self.estimates),))
        if not reason and np.isnan(errors).any():
            reason = "a reported function is level or has no slope at the estimate"
        return dict(zip(self.estimates, map(unboxed, errors), strict=True)), reason

    def _intervals(self, level: float) -> Intervals:
        methods: dict[str, None] = {}

        def ends(each: Sample) -> Array:
            found, method = each.intervals(level)
            methods[method] = None
            return found

        found, reason = self._gathered(ends, (len(self.estimates), 2))
        if not reason and np.isnan(found).any():
            reason = "the ends of a reported function could not be found; it may be unbounded or undefined nearby"
        method = "; or the ".join(methods) or (POSTERIOR if self.model.priors else PROFILE)
        pairs = {name: (unboxed(low), unboxed(high)) for name, (low, high) in zip(self.estimates, found, strict=True)}
        return Intervals(pairs, level, method, reason)

    @cached_property
    def _predictor(self) -> Predictor:
        if np.ndim(next(iter(self.estimates.values()))):
            raise DataError("predictions are for one data set, not for a batch")
        known = {name: self.given[name.name] for name in self.model.known if name.name in self.given}
        return Predictor(self.model, known | dict(zip(self.model.sought, self._sets[0].point, strict=True)))


def scalar_fit(block: "ScalarBlock", /, **inputs: Any) -> ScalarFit:
    return ScalarFit(block, inputs, Estimator(block)(**inputs))


def scalar_errors(block: "ScalarBlock", /, **inputs: Any) -> dict[str, Any]:
    return scalar_fit(block, **inputs).stderr
