"""A vector model on one data set: its estimates, their standard errors, and predictions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.model.vector.parts import VectorModel, grouping
from derive.numeric.inputs import listed
from derive.numeric.vector.data import Data
from derive.numeric.vector.function import VectorEstimator
from derive.numeric.vector.kernel import Kernel, Withheld
from derive.numeric.vector.softmax import log_softmax


class Fitted:
    def __init__(self, function: VectorEstimator, inputs: Mapping[str, Any]) -> None:
        self.function = function
        with np.errstate(all="ignore"):
            self._arrays = function.arrays(inputs)
            self.data = function.data(self._arrays)
            self.estimates = function.results(self.data)
        self.n, self.labels = self.data.n, {name: labels.tolist() for name, labels in self.data.labels.items()}
        self.ranges = {
            name: ends for kernel in self.kernels for name, ends in kernel.ranges().items() if name in self.estimates
        }

    @property
    def model(self) -> VectorModel:
        return self.function.model

    @property
    def kernels(self) -> list[Kernel]:
        return self.function.kernels

    @cached_property
    @np.errstate(all="ignore")
    def log_likelihood(self) -> float:
        return float(sum(kernel.log_likelihood(self.data) for kernel in self.kernels))

    @cached_property
    @np.errstate(all="ignore")
    def _errors(self) -> tuple[dict[str, Any] | None, str | None]:
        try:
            found = {name: error for kernel in self.kernels for name, error in kernel.stderr(self.data).items()}
        except Withheld as reason:
            return None, str(reason)
        for at, (name, formula) in enumerate(self.model.reports.items()):
            [unknown] = (each.name for each in formula.free_symbols if each.name in self.model.sought)
            ends = [
                self.function.reports(self.data.values | {unknown: self.data.values[unknown] + way * found[unknown]})[
                    at
                ]
                for way in (1e-4, -1e-4)
            ]
            found[name] = np.abs(ends[0] - ends[1]) / 2e-4
        return {name: found[name] if np.ndim(found[name]) else float(found[name]) for name in self.estimates}, None

    @property
    def stderr(self) -> dict[str, Any] | None:
        return self._errors[0]

    @property
    def irregular(self) -> str | None:
        """Why the standard errors are withheld, if they are."""
        return self._errors[1]

    @np.errstate(all="ignore")
    def predict(self, /, **inputs: Any) -> Any:
        """For the observed name that is left out: its most probable label, or its mean."""
        target, data = self._question(inputs)
        if (outcomes := target.outcomes(data)) is not None:
            return outcomes[self._log_chances(target, data, outcomes).argmax(1)]
        try:
            return target.mean(data)
        except KeyError as missing:
            raise DataError(f"missing {missing.args[0]}, which the mean of {target.name} depends on") from None

    def predict_proba(self, /, **inputs: Any) -> Any:
        """One row an observation, and one column for each label in sorted order."""
        return np.exp(self.predict_log_proba(**inputs))

    @np.errstate(all="ignore")
    def predict_log_proba(self, /, **inputs: Any) -> Any:
        target, data = self._question(inputs)
        if (outcomes := target.outcomes(data)) is None:
            raise DeriveError(f"{target.name} is not a class, so it has no class probabilities; use predict")
        return self._log_chances(target, data, outcomes)

    def _question(self, inputs: Mapping[str, Any]) -> tuple[Kernel, Data]:
        model, old = self.model, self.data
        arrays = self.function.arrays(inputs, set())
        left_out = [kernel for kernel in self.kernels if kernel.name not in arrays]
        if not left_out:
            raise DataError(
                f"leave out the name that is to be predicted ({listed([each.name for each in self.kernels])})"
            )
        for name, array in arrays.items():
            before = self._arrays.get(name, array)
            if name in self.function.rows and array.ndim == before.ndim == 2 and array.shape[1] != before.shape[1]:
                raise DataError(f"{name} has {array.shape[1]} columns, but the model was fitted with {before.shape[1]}")
        new = self.function.data(arrays, old.labels)
        kept = {name: value for name, value in old.values.items() if name not in self.function.rows}
        target = next((each for each in left_out if each.name in model.classes), left_out[0])
        return target, replace(new, values=kept | new.values)

    def _log_chances(self, target: Kernel, data: Data, outcomes: Any) -> Any:
        """Bayes' theorem, over every part that the target stands in."""
        parts = zip(self.kernels, self.model.parts, strict=True)
        kernels = [kernel for kernel, part in parts if target.name in (part.data, *grouping(part))]
        scores = np.zeros((data.n, len(outcomes)))
        for at, outcome in enumerate(outcomes):
            numbers = (
                {target.name: np.full(data.n, outcome, float)}
                if self.model.inputs[target.name].kind == "numbers"
                else {}
            )
            supposed = replace(data, values=data.values | numbers, codes=data.codes | {target.name: np.intp(at)})
            try:
                scores[:, at] = sum(kernel.log_density(supposed) for kernel in kernels)
            except KeyError as missing:
                raise DataError(f"missing {missing.args[0]}, which is needed to predict {target.name}") from None
        if not (possible := np.isfinite(scores.max(1))).all():
            raise DataError(
                f"observation {possible.argmin()} has probability zero in every class: it shows something that no "
                "class has shown; a prior such as Dirichlet(2) or Beta(2, 2) smooths the estimates",
                row=int(possible.argmin()),
            )
        return log_softmax(scores)
