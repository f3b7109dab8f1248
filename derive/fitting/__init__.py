"""Estimates with their standard errors, intervals and predictions."""

from collections.abc import Mapping
from copy import copy
from typing import Any

from derive.fitting.result import Fit, Intervals, headers_of

__all__ = ["Fit", "Fitter", "Intervals"]


class Fitter:
    """Compiles once, for any number of data sets."""

    def __init__(self, derivation: Any, labels: Any = None, on_error: str = "raise") -> None:
        self.derivation = derivation
        self.function = derivation.function(labels=labels, on_error=on_error)

    def of_inputs(self, inputs: Mapping[str, Any]) -> Fit:
        if not self.derivation.is_scalar:
            from derive.fitting.fitted import Fitted
            from derive.fitting.vector import VectorFit

            copies = {name: copy(value) for name, value in inputs.items()}
            fitted = VectorFit(self.derivation, Fitted(self.function, copies))
            fitted.headers = {name: headers for name, value in inputs.items() if (headers := headers_of(value))}
            return fitted
        from derive.fitting.scalar import ScalarFit

        return ScalarFit(self.derivation, inputs, self.function(**inputs))
