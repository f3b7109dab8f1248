"""What `d.fit` returns. Whatever is not an estimate is worked out when it is first asked for."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import DataError, DeriveError
from derive.fitting.intervals import Intervals
from derive.fitting.prediction import Predictor
from derive.fitting.reports import unknown_in
from derive.fitting.sample import Sample
from derive.numeric.function import Estimator
from derive.numeric.inputs import in_batch, is_sparse, model_name


class Fit:
    """A model fitted to one data set, or to a batch of them. `print(fit)` gives a table."""

    def __init__(self, derivation: Any, function: Estimator, inputs: Mapping[str, Any]) -> None:
        self.derivation, self._function, self._keys = derivation, function, tuple(inputs)
        read, run, _ = function.prepared(self._keys)
        data = read(dict(inputs))
        # Copied, since the caller may fill the same arrays again before asking for the standard errors.
        self._data = replace(data, values=_copied(data.values), codes=_copied(data.codes))
        self.estimates = run(self._data)
        self.labels = {name: labels.tolist() for name, labels in data.labels.items()}  # in the order of the results
        named = {model_name(key, function.model.names): _headers_of(value) for key, value in inputs.items()}
        self.headers = {name: headers for name, headers in named.items() if headers}  # the columns of each input
        self.dropped = 0  # rows that were left out, on request, for a missing cell

    def __getstate__(self) -> dict[str, Any]:
        """What has been compiled for this fit is left out."""
        return {name: value for name, value in vars(self).items() if name not in ("_samples", "_predictor")}

    @cached_property
    def _samples(self) -> list[Sample]:
        data, kernels = self._data, self._function.prepared(self._keys).kernels
        if not data.batch:
            return [Sample(kernels, data, self.estimates)]
        rows = ({name: value[at] for name, value in self.estimates.items()} for at in range(data.batch))
        return [Sample(kernels, data.data_set(at), estimates) for at, estimates in enumerate(rows)]

    def _gathered(self, results: Sequence[Any]) -> Any:
        """From one for each data set."""
        array = np.array(results if self._data.batch else results[0])
        return array if array.ndim else float(array)

    def _first(self, reasons: Sequence[str | None]) -> str | None:
        found = (in_batch(at, each) if self._data.batch else each for at, each in enumerate(reasons) if each)
        return next(found, None)

    @cached_property
    def n(self) -> int | None:
        """The number of observations in all samples, if it is known."""
        return self._samples[0].count()

    @cached_property
    def log_likelihood(self) -> Any:
        """With its constants, and without the prior."""
        return self._gathered([each.log_likelihood() for each in self._samples])

    @cached_property
    def stderr(self) -> dict[str, Any]:
        """From the curvature of the objective, in the user's own symbols; nan where withheld."""
        return {name: self._gathered([each.errors[0][name] for each in self._samples]) for name in self.estimates}

    @cached_property
    def withheld(self) -> str | None:
        """Why some standard errors are nan."""
        return self._first([each.errors[1] for each in self._samples])

    def interval(self, level: float = 0.95) -> Intervals:
        if not 0 < level < 1:
            raise DeriveError(f"the level lies between 0 and 1, such as 0.95; it is not {level}")
        found = [each.intervals(level) for each in self._samples]

        def side(name: str, at: int) -> Any:
            return self._gathered([each[name][at] for each in found])

        complete = [each for each in found if not each.withheld]
        method = "; or the ".join(dict.fromkeys(each.method for each in complete or found))
        ends = {name: (side(name, 0), side(name, 1)) for name in self.estimates}
        return Intervals(ends, level, method, self._first([each.withheld for each in found]))

    def axes(self, name: str) -> list[list[Any]]:
        """The labels along each axis of an estimate. Columns go by their headers, where they have any."""
        model, data = self._function.model, self._samples[0].data
        tables = {model.shapes.get(sp.Symbol(each), ())[1:]: headers for each, headers in self.headers.items()}
        shape = model.shapes.get(unknown_in(name, model), ())
        places = [tables.get((axis,)) or np.asarray(data.places(model, axis)).tolist() for axis in shape]
        return [list(range(len(self._samples))), *places] if places and self._data.batch else places

    @cached_property
    def _predictor(self) -> Predictor:
        if self._data.batch:
            raise DataError("predictions are for one data set, not for a batch")
        return Predictor(self._samples[0], self._function.labels)

    def predict(self, frame: Any = None, /, **inputs: Any) -> Any:
        """The mean of a new observation with these covariates, or its likeliest class."""
        return self._predictor.predict(self._covariates(frame, inputs))

    def predict_proba(self, frame: Any = None, /, **inputs: Any) -> Any:
        """The probability of each class, or the mass or density at the values given."""
        return self._predictor.probabilities(self._covariates(frame, inputs), np.exp)

    def predict_log_proba(self, frame: Any = None, /, **inputs: Any) -> Any:
        return self._predictor.probabilities(self._covariates(frame, inputs), np.asarray)

    def _covariates(self, frame: Any, inputs: dict[str, Any]) -> dict[str, Any]:
        """From a frame, the columns that the fit was read from."""
        inputs = {name: self._in_order(name, value) for name, value in inputs.items()}
        if frame is None:
            return inputs
        return self.derivation.covariates_in(frame, self.headers, inputs) | inputs

    def _in_order(self, name: str, value: Any) -> Any:
        """Where the columns have names, both here and in the fit, they go by those and not by their places."""
        fitted, given = self.headers.get(name), _headers_of(value)
        if not fitted or not given or given == fitted:
            return value
        if sorted(given) != sorted(fitted):
            raise DataError(f"{name} was fitted with the columns {', '.join(fitted)}, but has {', '.join(given)}")
        return value[fitted]

    def as_dict(self, level: float = 0.95) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        from derive.fitting.printing import record

        return record(self, level)

    def __repr__(self) -> str:
        from derive.fitting.printing import table

        return table({(): self}, (), 0.95)


def _copied(arrays: Mapping[str, Any]) -> dict[str, Any]:
    return {name: array.copy() if is_sparse(array) else np.array(array)[()] for name, array in arrays.items()}


def _headers_of(value: Any) -> list[str]:
    """The names of the columns, if this is a frame that has names for them."""
    names = list(getattr(value, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []
