"""The estimator of a model with arrays as a Python function."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from derive.errors import DataError, DeriveError, NoEstimateError, SearchError
from derive.inference.blocks import solve
from derive.inference.blocks.block import ArrayBlock, Block
from derive.inference.blocks.scalar import ScalarBlock
from derive.model.build import read_model
from derive.model.formulas import suggestion
from derive.numeric.compiler.entrywise import Program
from derive.numeric.data import Data, as_array, check_shape, encoded, is_sparse, recoded, require_finite, sample_size
from derive.numeric.function import Estimator
from derive.numeric.inputs import check_on_error, check_takes_a_value, listed, model_name
from derive.numeric.kernels import kernel_for


def estimator_for(blocks: Sequence[Block], labels: Any, on_error: str) -> "Estimator | ArrayEstimator":
    if not isinstance(blocks[0], ScalarBlock):
        return ArrayEstimator([block for block in blocks if isinstance(block, ArrayBlock)], labels, on_error)
    if labels is not None:
        raise DeriveError("this model has no categories or groups, so it takes no labels")
    return Estimator(blocks[0], on_error)


def derived_again(text: str, use_priors: bool, labels: Any, on_error: str) -> "Estimator | ArrayEstimator":
    return estimator_for(solve(read_model(text, use_priors)), labels, on_error)


class ArrayEstimator:
    """Takes the data and the known values by keyword. Data with one more axis, in front, are a batch."""

    def __init__(self, blocks: Sequence[ArrayBlock], labels: Any = None, on_error: str = "raise") -> None:
        check_on_error(on_error)
        if any(block.kind == "none" for block in blocks):
            raise NoEstimateError("this model has no estimate for any data; its derivation shows why")
        self.model = model = blocks[0].model
        self.kernels, self.on_error = [kernel_for(block) for block in blocks], on_error
        self.arguments = model.text, bool(model.priors), labels, on_error
        self.sought, self.report_names = [name.name for name in model.sought], [name.name for name in model.reports]
        self.labelled = list(model.label_axes)
        self.labels, self.allowed = self._stated(labels)
        self.reports = Program(model.reports.values())
        self.rows = {name: each.sample for name, each in model.inputs.items() if each.sample}
        self.batch_ranks = {
            name: None if each.kind == "known" else each.ranks[0] + 1 for name, each in model.inputs.items()
        }
        self.required = {name for name, each in model.inputs.items() if not each.optional}
        self.tables = {name for kernel in self.kernels for name in kernel.tables if on_error == "raise"}
        stated = set(self.labelled if labels == "seen" else labels or ())
        self.unstated = [name for name in model.smoothed if stated.isdisjoint(model.label_axes[name].labels)]

    def __reduce__(self) -> tuple[Any, tuple[Any, ...]]:
        return derived_again, self.arguments

    def _stated(self, labels: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        if labels is not None and not self.labelled:
            raise DeriveError("this model has no categories or groups, so it takes no labels")
        if labels is None or (isinstance(labels, str) and labels == "seen"):
            return {}, {}
        if not isinstance(labels, Mapping):
            raise DeriveError(f"labels is 'seen', or a dict such as {{{self.labelled[0]!r}: [1, 2, 3]}}")
        stated, allowed = {}, {}
        for name, values in labels.items():
            if name not in self.labelled:
                raise DeriveError(f"{name} holds no labels; labels can be given for {listed(self.labelled)}")
            if isinstance(values, str) and values == "seen":
                continue
            if isinstance(values, str) or not hasattr(values, "__len__") or not len(values):
                raise DeriveError(f"the labels of {name} are a list, or 'seen'")
            is_nested = self.model.inputs[name].ranks == (2,) and all(
                isinstance(each, (list, tuple, set, range, np.ndarray)) for each in values
            )
            flat = [label for each in values for label in each] if is_nested else list(values)
            stated[name] = encoded(f"labels[{name!r}]", np.array(flat, object))[0]
            if is_nested:
                allowed[name] = np.array([np.isin(stated[name], list(each)) for each in values])
        return stated, allowed

    @np.errstate(all="ignore")
    def __call__(self, /, *positional: Any, **given: Any) -> dict[str, Any]:
        if positional:
            raise DataError(f"pass the inputs by name: f({', '.join(f'{name}=...' for name in self.model.inputs)})")
        arrays = self.arrays(given)
        batched = [
            name for name, array in arrays.items() if array.ndim == self.batch_ranks[name] and array.shape[1] > 1
        ]
        return self._batch(arrays, batched) if batched else self._single(arrays)

    def _single(self, arrays: dict[str, Any]) -> dict[str, Any]:
        """To save a pass, the tables are searched for a value that is not finite only after a failure."""
        data = self.data(arrays, unchecked=self.tables)
        try:
            return self.results(data)
        except ValueError:
            for name in self.tables:
                require_finite(name, arrays[name])
            raise

    def arrays(self, given: Mapping[str, Any], required: set[str] | None = None) -> dict[str, Any]:
        inputs = self.model.inputs
        if not given.keys() <= inputs.keys():
            given = self._renamed(given)
        if missing := (self.required if required is None else required) - given.keys():
            raise DataError(
                f"missing {listed([name for name in inputs if name in missing])}; the function takes {listed(inputs)}"
            )
        return {name: as_array(inputs[name], value) for name, value in given.items()}

    def _renamed(self, given: Mapping[str, Any]) -> dict[str, Any]:
        model = self.model
        renamed = {model_name(key, model.inputs): value for key, value in given.items()}
        if len(renamed) < len(given):
            raise DataError("one input is given twice, under two spellings")
        for name in (name for name in renamed if name not in model.inputs):
            check_takes_a_value(name, self.sought, map(str, model.fixed))
            hint = suggestion(name, model.inputs)
            raise DataError(
                f"the model does not use '{name}'; it takes {listed(model.inputs)}" + (f"; {hint}" if hint else "")
            )
        return renamed

    def data(
        self, arrays: Mapping[str, Any], labels: Mapping[str, Any] | None = None, unchecked: Collection[str] = ()
    ) -> Data:
        if self.unstated:
            name = self.unstated[0]
            raise DataError(
                f"with a prior, categories of {name} that were never seen change the estimate: "
                f"list them all, as in labels={{{name!r}: [1, 2, 3]}}, or say labels='seen'"
            )
        data = Data(labels=dict(labels or self.labels), allowed=dict(self.allowed))
        for name, array in arrays.items():
            check_shape(each := self.model.inputs[name], array)
            if each.kind != "labels":
                if name not in unchecked or is_sparse(array):
                    require_finite(name, array)
                data.values[name] = array if array.ndim else array[()]
        for index in self.model.sizes:
            if sample := {name: array for name, array in arrays.items() if self.rows.get(name) == index.name}:
                data.n = data.sizes[index.name] = sample_size(sample)
        for name in filter(arrays.__contains__, self.labelled):
            if len(names := self.model.label_axes[name].labels) > 1:
                data.labels |= dict.fromkeys(names, _shared_labels(names, arrays, data.labels))
            if name in data.labels:
                data.codes[name] = recoded(name, arrays[name], data.labels[name])
            else:
                data.labels[name], data.codes[name] = encoded(name, arrays[name])
                if arrays[name].ndim == 2:
                    data.allowed[name] = None  # each column has the labels that were seen in it
        return data

    def results(self, data: Data) -> dict[str, Any]:
        for kernel in self.kernels:
            try:
                data.values |= kernel.estimate(data.of_sample(kernel.sample))
            except (NoEstimateError, SearchError):
                if self.on_error == "raise":
                    raise
                data.values |= {
                    name: np.full([*map(len, axes)], np.nan)[()] for name, axes in kernel.axes(data).items()
                }
        found = {name: data.values[name] for name in self.sought}
        if self.model.reports:
            found |= zip(self.report_names, self.reports(data.values), strict=True)
        return {
            name: value if type(value) is np.ndarray and value.ndim else float(value) for name, value in found.items()
        }

    def _batch(self, arrays: dict[str, Any], batched: list[str]) -> dict[str, Any]:
        """The data sets share their labels, so that their results line up."""
        count = sample_size({name: arrays[name] for name in batched})
        labels = {
            name: encoded(name, arrays[name])[0] for name in self.labelled if name in batched and arrays[name].ndim == 2
        }
        results: list[dict[str, Any] | None] = []
        for at in range(count):
            try:
                results.append(
                    self.results(self.data(arrays | {name: arrays[name][at] for name in batched}, labels | self.labels))
                )
            except DataError as error:
                if self.on_error == "raise" or (at == count - 1 and not any(results)):
                    error.args = (f"data set {at} of the batch: {error}",)
                    raise
                results.append(None)
        first = next(filter(None, results))
        if any(np.shape(each[name]) != np.shape(first[name]) for each in filter(None, results) for name in first):
            raise DataError("the data sets of this batch have different labels; list them with labels=")
        return {
            name: np.array([each[name] if each else value * np.nan for each in results])
            for name, value in first.items()
        }


def _shared_labels(names: Sequence[str], arrays: Mapping[str, Any], stated: Mapping[str, Any]) -> Any:
    """Of inputs that index the same axis: those listed for any of them, or else all that are seen."""
    if listings := [stated[name] for name in names if name in stated]:
        if any(each.tolist() != listings[0].tolist() for each in listings):
            raise DataError(f"{listed(names)} index the same unknowns, so they need the same labels")
        return listings[0]
    seen = [label for name in names if name in arrays for label in encoded(name, arrays[name])[0].tolist()]
    return encoded(listed(names), np.array(seen, object))[0]
