"""Fits to keywords, a frame or a file, with errors that name the row and the column."""

from collections.abc import Mapping, Sequence
from typing import Any

from derive.errors import DataError, DeriveError
from derive.fitting import Fit
from derive.numeric.function import Estimator
from derive.tables import Dataset, Reading, read_datasets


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
) -> Fit | dict[Any, Fit]:
    """A `Fit`; with `by`, a dict from each group's label to its own."""
    function = derivation.function(labels, on_error)
    if frame is None:
        if columns or by or drop_missing:
            raise DeriveError("columns, by and drop_missing are for a frame or a file, as in d.fit(frame, by='group')")
        return Fit(derivation, function, inputs)
    reading = Reading(columns or {}, [by] if isinstance(by, str) else by, decimal, drop_missing, totals, encoding)
    fits = {
        key: fit_dataset(derivation, function, each, inputs, key)
        for key, each in read_datasets(derivation, frame, reading, inputs).items()
    }
    return {key[0] if isinstance(by, str) else key: each for key, each in fits.items()} if by else fits[()]


def fit_dataset(
    derivation: Any, function: Estimator, dataset: Dataset, inputs: Mapping[str, Any], group: tuple = ()
) -> Fit:
    try:
        fitted = Fit(derivation, function, {**dataset.inputs, **inputs})
    except DataError as error:
        where = f"group {'/'.join(map(str, group))}: " if group else ""
        error.args = (where + _located(error, dataset),)
        raise
    fitted.headers, fitted.dropped = {**fitted.headers, **dataset.headers}, dataset.dropped
    return fitted


def _located(error: DataError, dataset: Dataset) -> str:
    """'but x[3] is -1' -> 'data.csv, row 5, column 'Height': ... but x is -1'"""
    if error.row is None or error.name not in dataset.rows:
        return str(error)
    headers, place = dataset.headers[error.name], f"{dataset.source}, row {dataset.rows[error.name][error.row]}"
    if len(headers) == 1 or error.column is not None:
        place += f", column '{headers[error.column or 0]}'"
    indices = [error.row] if error.column is None else [error.row, error.column]
    return f"{place}: " + str(error).replace(str(indices), "")
