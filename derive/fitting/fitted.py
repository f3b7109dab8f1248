"""A vector model on one data set: its estimates, their standard errors, and predictions."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError
from derive.fitting.scalar import scalar_errors
from derive.model.factors import Factor
from derive.model.model import Model
from derive.numeric.data import Data
from derive.numeric.inputs import listed
from derive.numeric.kernels.kernel import Kernel, Withheld
from derive.numeric.kernels.linear.softmax import log_softmax


class Fitted:
    def __init__(self, function: Any, inputs: Mapping[str, Any]) -> None:
        self.function = function
        with np.errstate(all="ignore"):
            self._arrays = function.arrays(inputs)
            self.data = function.data(self._arrays)
            self.estimates = function.results(self.data)
        self.n, self.labels = (
            sum(self.data.sizes.values()) or 1,
            {name: labels.tolist() for name, labels in self.data.labels.items()},
        )
        self.ranges = {name: ends for kernel in self.kernels for name, ends in kernel.ranges(self.data).items()}

    @property
    def model(self) -> Model:
        return self.function.model

    @property
    def kernels(self) -> list[Kernel]:
        return self.function.kernels

    @property
    def laws(self) -> list[tuple[Kernel, Factor]]:
        return [(kernel, law) for kernel in self.kernels for law in kernel.laws]

    @cached_property
    @np.errstate(all="ignore")
    def log_likelihood(self) -> float:
        return float(sum(kernel.log_likelihood(self.data.of_sample(_sample(law)), law) for kernel, law in self.laws))

    @cached_property
    @np.errstate(all="ignore")
    def _errors(self) -> tuple[dict[str, Any] | None, str | None]:
        try:
            found = {
                name: error
                for kernel in self.kernels
                for name, error in kernel.stderr(self.data.of_sample(kernel.sample), scalar_errors).items()
            }
        except Withheld as reason:
            return None, str(reason)
        for at, (name, formula) in enumerate(self.model.reports.items()):
            [unknown] = (each.name for each in formula.free_symbols if each in self.model.sought)
            ends = [
                self.function.reports(self.data.values | {unknown: self.data.values[unknown] + way * found[unknown]})[
                    at
                ]
                for way in (1e-4, -1e-4)
            ]
            found[name.name] = np.abs(ends[0] - ends[1]) / 2e-4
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
        kernel, target, data = self._question(inputs)
        if (outcomes := kernel.outcomes(data, target)) is not None:
            return outcomes[self._log_chances(target, data, outcomes).argmax(1)]
        try:
            return kernel.mean(data, target)
        except KeyError as missing:
            raise DataError(f"missing {missing.args[0]}, which the mean of {target.name} depends on") from None

    def predict_proba(self, /, **inputs: Any) -> Any:
        """One row an observation, and one column for each label in sorted order."""
        return np.exp(self.predict_log_proba(**inputs))

    @np.errstate(all="ignore")
    def predict_log_proba(self, /, **inputs: Any) -> Any:
        kernel, target, data = self._question(inputs)
        if (outcomes := kernel.outcomes(data, target)) is None:
            raise DeriveError(f"{target.name} is not a class, so it has no class probabilities; use predict")
        return self._log_chances(target, data, outcomes)

    def _question(self, inputs: Mapping[str, Any]) -> tuple[Kernel, Factor, Data]:
        model, old = self.model, self.data
        arrays = self.function.arrays(inputs, set())
        left_out = [(kernel, law) for kernel, law in self.laws if law.name.name not in arrays]
        if not left_out:
            raise DataError(
                f"leave out the name that is to be predicted ({listed([law.name.name for _, law in self.laws])})"
            )
        for name, array in arrays.items():
            before = self._arrays.get(name, array)
            if name in self.function.rows and array.ndim == before.ndim == 2 and array.shape[1] != before.shape[1]:
                raise DataError(f"{name} has {array.shape[1]} columns, but the model was fitted with {before.shape[1]}")
        new = self.function.data(arrays, old.labels)
        kept = {name: value for name, value in old.values.items() if name not in self.function.rows}
        kernel, target = min(
            left_out, key=lambda e: (e[1].name.name not in model.classes, _sample(e[1]) not in new.sizes)
        )
        return kernel, target, replace(new, values=kept | new.values).of_sample(_sample(target))

    def _log_chances(self, target: Factor, data: Data, outcomes: Any) -> Any:
        """Bayes' theorem, over every part that the target stands in."""
        name = target.name.name
        laws = [
            (kernel, law) for kernel, law in self.laws if law is target or name in (x.base.name for x in law.law.labels)
        ]
        scores = np.zeros((data.n, len(outcomes)))
        for at, outcome in enumerate(outcomes):
            numbers = {name: np.full(data.n, outcome, float)} if self.model.inputs[name].kind == "numbers" else {}
            supposed = replace(data, values=data.values | numbers, codes=data.codes | {name: np.intp(at)})
            try:
                scores[:, at] = sum(kernel.log_density(supposed, law) for kernel, law in laws)
            except KeyError as missing:
                raise DataError(f"missing {missing.args[0]}, which is needed to predict {target.name}") from None
        if not (possible := np.isfinite(scores.max(1))).all():
            raise DataError(
                f"observation {possible.argmin()} has probability zero in every class: it shows something that no "
                "class has shown; a prior such as Dirichlet(2) or Beta(2, 2) smooths the estimates",
                row=int(possible.argmin()),
            )
        return log_softmax(scores)


def _sample(law: Factor) -> str:
    return law.ranges[0][0].name if law.ranges else ""
