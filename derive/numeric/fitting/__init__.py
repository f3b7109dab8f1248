"""Estimates with their standard errors, intervals and predictions, from keywords, a frame or a file."""

import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

from derive.errors import DataError, DeriveError
from derive.numeric.fitting.result import Fit, Intervals, headers_of

if TYPE_CHECKING:
    from derive.tables import Dataset

__all__ = ["Fit", "Intervals", "fit"]


def fit(
    derivation: Any,
    frame: Any = None,
    /,
    *,
    labels: Any = None,
    on_error: str = "raise",
    columns: Mapping[str, str | Sequence[str]] | None = None,
    by: str | Sequence[str] = (),
    decimal: str | None = None,
    drop_missing: bool = False,
    totals: str = "refuse",
    encoding: str | None = None,
    **inputs: Any,
) -> Any:
    """A `Fit`; with `by`, a dict from each group's label to its own."""
    fitter = Fitter(derivation, labels, on_error)
    if frame is None:
        if columns or by or drop_missing:
            raise DeriveError("columns, by and drop_missing are for a frame or a file, as in d.fit(frame, by='group')")
        return fitter.of_inputs(inputs)
    from derive.tables import Reading, read_datasets

    reading = Reading(columns or {}, [by] if isinstance(by, str) else by, decimal, drop_missing, totals, encoding)
    fits = {
        key: fitter.of_dataset(each, inputs, key)
        for key, each in read_datasets(derivation, frame, reading, inputs).items()
    }
    return {key[0] if isinstance(by, str) else key: each for key, each in fits.items()} if by else fits[()]


class Fitter:
    """Compiles once, for any number of data sets."""

    def __init__(self, derivation: Any, labels: Any = None, on_error: str = "raise") -> None:
        self.derivation, self.options = derivation, (labels, on_error)
        self.function = derivation.function(labels=labels, on_error=on_error)

    def of_inputs(self, inputs: Mapping[str, Any]) -> Fit:
        if hasattr(self.derivation, "fitted"):
            from derive.numeric.fitting.vector import VectorFit

            copies = {name: copy(value) for name, value in inputs.items()}
            fitted = VectorFit(self.derivation, self.derivation.fitted(copies, *self.options))
            fitted.headers = {name: headers for name, value in inputs.items() if (headers := headers_of(value))}
            return fitted
        from derive.numeric.fitting.scalar import ScalarFit

        return ScalarFit(self.derivation, inputs, self.function(**inputs))

    def of_dataset(self, dataset: "Dataset", inputs: Mapping[str, Any], group: tuple = ()) -> Fit:
        try:
            fitted = self.of_inputs({**dataset.inputs, **inputs})
        except DataError as error:
            where = f"group {'/'.join(map(str, group))}: " if group else ""
            error.args = (where + _located(error, dataset),)
            raise
        fitted.headers, fitted.dropped = {**fitted.headers, **dataset.headers}, dataset.dropped
        return fitted


def _located(error: DataError, dataset: "Dataset") -> str:
    """'but x[3] is -1' -> 'data.csv, row 5, column 'Height': ... but x is -1'"""
    if error.row is None or error.name not in dataset.rows:
        return str(error)
    headers, place = dataset.headers[error.name], f"{dataset.source}, row {dataset.rows[error.name][error.row]}"
    if column := headers[0] if len(headers) == 1 else _column_in(str(error), error.row, headers):
        place += f", column '{column}'"
    return f"{place}: " + re.sub(rf"\[{error.row}(, \d+)?\]", "", str(error))


def _column_in(message: str, row: int, headers: Sequence[str]) -> str | None:
    """The header to show in place of the 2 in x[3, 2]."""
    found = re.search(rf"\[{row}, (\d+)\]", message)
    return headers[int(found[1])] if found else None
