"""The caller's keywords as arrays of the right shapes, or an error that names the cause."""

import keyword
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import DataError, DeriveError
from derive.model.formulas import suggestion
from derive.model.model import Model
from derive.model.syntax import plain_name
from derive.numeric.compiler.passes import BLOCK, is_chunked


def model_name(key: str, names: Collection[str]) -> str:
    """lambda_ and λ both name lambda."""
    return key if key in names else key[:-1] if keyword.iskeyword(key[:-1]) and key.endswith("_") else plain_name(key)


def check_on_error(on_error: str) -> None:
    if on_error not in ("raise", "nan"):
        raise DeriveError(f"on_error is 'raise' or 'nan', not {on_error!r}")


def check_takes_a_value(name: str, sought: Iterable[str], fixed: Iterable[str]) -> None:
    if name in sought:
        raise DataError(f"{name} is sought, so it takes no value; to fix it, add 'known {name}' to the model")
    if name in fixed:
        raise DataError(f"the model already fixes {name}, so it takes no value")


def check_keywords(given: Collection[str], model: Model, statistics: Collection[str]) -> None:
    data = [entry.base.name for entry in model.data]
    numbers = [symbol.name for symbol in (*model.singles, *model.known)]
    for name in given:
        check_takes_a_value(name, (model.own(each).name for each in model.sought), (each.name for each in model.fixed))
        if name.endswith("^2") and name[:-2] in numbers:
            raise DataError(f"in place of {name}, give {name[:-2]}, its square root")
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
    if type(value) is float or (type(value) is int and abs(value) < 2**63):
        return np.array(value, np.float64)
    try:
        array = np.ma.filled(value.astype(float), np.nan) if isinstance(value, np.ma.MaskedArray) else np.asarray(value)
        if array.dtype.kind in "biuf" or (
            array.dtype.kind == "O" and not any(isinstance(item, str) for item in array.flat)
        ):
            return array.astype(np.float64, copy=False)
    except (TypeError, ValueError, OverflowError):
        pass
    raise DataError(f"{name} must hold real numbers only, none missing, in rows of equal length")


def _as_it_is(name: str, value: Any) -> Any:
    """Long arrays of any type of number are not copied; each pass converts a block at a time."""
    if is_chunked(value):
        array = value.to_dask_array(lengths=True) if hasattr(value, "to_dask_array") else value
        if array.dtype.kind not in "biuf":
            raise DataError(f"{name} must hold real numbers only, but its type is {array.dtype}")
        return array.copy().compute_chunk_sizes() if np.isnan(array.size) else array
    is_plain = isinstance(kind := getattr(value, "dtype", None), np.dtype) and kind.kind in "biuf"
    is_long = is_plain and value.size > BLOCK and not isinstance(value, np.ma.MaskedArray)
    return np.asarray(value) if is_long else as_numbers(name, value)


def as_sample(name: str, value: Any) -> Array:
    if type(value) is np.ndarray and value.dtype == np.float64 and value.ndim == 1 and len(value):
        return value
    array = _as_it_is(name, value)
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
    if isinstance(value, float):
        return np.float64(value)
    array = as_numbers(name, value)
    if array.ndim > 1 or not array.size:
        raise DataError(f"{name} must be a number, or one for each data set of a batch; it has shape {array.shape}")
    return array[:, None] if array.ndim else array[()]


def sample_size(values: Mapping[str, Any], names: Sequence[str]) -> np.float64:
    count = values[names[0]].shape[-1]
    if len(names) > 1 and any(values[name].shape[-1] != count for name in names):
        lengths = listed([f"{name} has {values[name].shape[-1]}" for name in names])
        raise DataError(f"these share an index, but their lengths differ: {lengths}")
    return np.float64(count)


def batch_size(values: Mapping[str, Any]) -> int:
    counts = {name: len(value) for name, value in values.items() if value.ndim == 2}
    if len(set(counts.values())) > 1:
        sizes = listed([f"{name} has {count}" for name, count in counts.items()])
        raise DataError(f"the batches differ in size: {sizes} data sets")
    name, count = next(iter(counts.items()))
    if (
        count > 1
        and all(values[each].shape[1] == 1 for each in counts)
        and (count,) in (v.shape for v in values.values())
    ):
        raise DataError(
            f"{name} has a value for each observation, but the model has one for all; index it, as in {name}[i]. "
            "For a batch, give the data as rows too"
        )
    return count
