"""The caller's keywords as arrays of the right shapes, or an error that names the cause."""

import keyword
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import DataError
from derive.model.formulas import suggestion
from derive.model.model import Model
from derive.model.syntax import plain_name


def model_name(key: str, names: Collection[str]) -> str:
    """lambda_ and λ both name lambda."""
    return key if key in names else key[:-1] if keyword.iskeyword(key[:-1]) and key.endswith("_") else plain_name(key)


def check_keywords(given: Collection[str], model: Model, statistics: Collection[str]) -> None:
    data = [entry.base.name for entry in model.data]
    numbers = [symbol.name for symbol in (*model.singles, *model.known)]
    for name in given:
        if name in (model.own(unknown).name for unknown in model.sought):
            raise DataError(f"{name} is sought, so it takes no value; to fix it, add 'known {name}' to the model")
        if name in (symbol.name for symbol in model.fixed):
            raise DataError(f"the model already fixes {name}, so it takes no value")
        if name not in (*data, *numbers, *statistics):
            hint = suggestion(name, [*data, *numbers, *statistics])
            raise DataError(
                f"the model does not use '{name}'; it takes {listed([*data, *numbers])}. {hint.capitalize()}".strip()
            )
    if (arrays := [name for name in given if name in data]) and (
        summaries := [name for name in given if name in statistics]
    ):
        raise DataError(f"give the data ({listed(arrays)}) or their statistics ({listed(summaries)}), not both")


def listed(names: Collection[str]) -> str:
    *others, last = list(names) or ["nothing"]
    return f"{', '.join(others)} and {last}" if others else last


def as_numbers(name: str, value: Any) -> Array:
    if type(value) is np.ndarray and value.dtype == np.float64:
        return value
    try:
        array = np.ma.filled(value.astype(float), np.nan) if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
        if array.dtype.kind in "biuf" or (
            array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat)
        ):
            return array.astype(np.float64)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must hold real numbers only, none missing, in rows of equal length")


def as_sample(name: str, value: Any) -> Array:
    array = as_numbers(name, value)
    if array.ndim not in (1, 2):
        raise DataError(f"{name} must be a list of observations, or a batch of such lists; it has shape {array.shape}")
    if array.ndim == 2 and array.shape[1] == 1:
        raise DataError(
            f"{name} is a column of shape {array.shape}; the last axis holds the observations, so pass {name}.ravel()"
        )
    if not array.size:
        raise DataError(f"{name} is empty")
    return array


def as_number(name: str, value: Any) -> Any:
    """A scalar, or one value for each data set of a batch."""
    array = as_numbers(name, value)
    if array.ndim > 1 or not array.size:
        raise DataError(f"{name} must be a number, or one for each data set of a batch; it has shape {array.shape}")
    return array[:, None] if array.ndim else array[()]


def sample_size(arrays: Mapping[str, Array]) -> np.float64:
    lengths = {name: array.shape[-1] for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        raise DataError(
            f"these share an index, but their lengths differ: {listed([f'{name} has {count}' for name, count in lengths.items()])}"
        )
    return np.float64(next(iter(lengths.values())))


def batch_size(values: Mapping[str, Any]) -> int | None:
    counts = {name: len(value) for name, value in values.items() if value.ndim == 2}
    if len(set(counts.values())) > 1:
        raise DataError(
            f"the batches differ in size: {listed([f'{name} has {count}' for name, count in counts.items()])} data sets"
        )
    return next(iter(counts.values()), None)
