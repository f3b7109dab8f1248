"""The caller's keywords as checked arrays, with labels turned into places."""

import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import DataError
from derive.inference.stages import Indexed
from derive.model.arrays import Axis
from derive.model.model import Input, Model
from derive.numeric.compiler.kernels import everywhere, largest, smallest
from derive.numeric.contraction import Contraction
from derive.numeric.inputs import as_numbers, listed

BLOCK = 200_000  # values at a time, so that a second look at the same rows finds them in the cache
SHAPES = {0: "one number", 1: "a list", 2: "a table with one row an observation", 3: "a matrix for each observation"}


@dataclass
class Data:
    values: dict[str, Any] = field(default_factory=dict)  # numbers: data, known values, and estimates once found
    codes: dict[str, Any] = field(default_factory=dict)  # the place of each label, from 0
    labels: dict[str, Any] = field(default_factory=dict)  # sorted
    allowed: dict[str, Any] = field(default_factory=dict)  # for a table of labels: which may occur in which column
    n: int = 1  # the size of the sample at hand
    sizes: dict[str, int] = field(default_factory=dict)  # of every sample, by its index

    def of_sample(self, index: str) -> "Data":
        return self if len(self.sizes) < 2 else replace(self, n=self.sizes.get(index, 1))

    def lengths(self, model: Model) -> dict[Axis, int]:
        """Of each axis, as the data tell it, or else the known values and the estimates."""
        found = {axis: len(self.labels[name]) for name, axis in model.label_axes.items() if name in self.labels}
        found |= {axis: self.sizes[axis.index.name] for axis in model.axes if axis.index.name in self.sizes}
        for name in (*model.inputs, *map(str, model.sought)):
            array = self.values.get(name, self.codes.get(name, 0))
            for axis, length in zip(model.shapes.get(sp.Symbol(name), ()), np.shape(array), strict=False):
                found.setdefault(axis, length)
        return found

    def places(self, model: Model, axis: Axis) -> Any:
        """Its labels, or the numbers of its places."""
        return self.labels[axis.labels[0]] if axis.labels else range(self.lengths(model)[axis])

    def contraction(self, model: Model, names: Collection[str]) -> Contraction:
        """For formulas in these names, whose shapes must agree."""
        lengths, values = self.lengths(model), {}
        for name in (name for name in self.values if name in names or not np.ndim(self.values[name])):
            shape = tuple(lengths[axis] for axis in model.shapes.get(sp.Symbol(name), ()))
            self.require_shape(name, shape, or_number=True)
            values[name] = dense(self, name)
        return Contraction(values | {axis.size.name: np.float64(n) for axis, n in lengths.items()}, self.codes)

    def shape(self, by: tuple[str, ...]) -> tuple[int, ...]:
        return tuple([len(self.labels[name]) for name in by])

    def cells(self, by: tuple[str, ...]) -> Any:
        """The number of each observation's combination of labels."""
        if len(by) == 1:
            return self.codes[by[0]]
        return np.ravel_multi_index([self.codes[name] for name in by], self.shape(by)) if by else np.zeros(self.n, int)

    def group(self, by: tuple[str, ...], cell: int) -> str:
        places = np.unravel_index(cell, self.shape(by))
        return listed([f"{name} = {self.labels[name].tolist()[at]!r}" for name, at in zip(by, places, strict=True)])

    def at_observations(self, parameter: Indexed) -> Any:
        value = self.values[parameter.name]
        return value[tuple(self.codes[name] for name in parameter.by)] if parameter.by and np.ndim(value) else value

    def require_shape(self, name: str, shape: tuple[int, ...], or_number: bool = False) -> Any:
        value = self.values[name]
        if np.shape(value) != shape and not (or_number and not np.ndim(value)):
            raise DataError(f"{name} has shape {np.shape(value)}, but these data need shape {shape}")
        return value


def is_sparse(value: Any) -> bool:
    return type(value) is not np.ndarray and hasattr(type(value), "tocsr")


def stretches(count: int, width: int, at_least: int = 1) -> Iterator[slice]:
    """The rows of a table in blocks."""
    step = max(at_least, BLOCK // width)
    return (slice(start, start + step) for start in range(0, count, step))


def needs_dense(name: str) -> DataError:
    return DataError(f"this model cannot use {name} as a sparse matrix; pass {name}.toarray()")


def dense(data: Data, name: str) -> Any:
    if is_sparse(value := data.values[name]):
        raise needs_dense(name)
    return value.astype(float, copy=False)


def as_array(given: Input, value: Any) -> Any:
    """Labels stay as they are. So does a table of a narrow type, which is converted a block at a time."""
    if type(value) is np.ndarray and (given.kind == "labels" or value.dtype == np.float64):
        return value
    if is_sparse(value):
        if given.kind != "numbers" or given.ranks != (2,) or value.ndim != 2:
            raise DataError(f"{given.name} cannot be a sparse matrix; pass {given.name}.toarray()")
        from scipy.sparse import csr_array

        matrix = value if type(value) is csr_array else csr_array(value)
        if not matrix.has_canonical_format:
            (matrix := matrix.copy()).sum_duplicates()
        return matrix
    if given.kind == "labels":
        return _as_labels(given.name, value)
    if given.ranks == (2,) and given.kind != "known" and hasattr(value, "__array__") and not np.ma.isMaskedArray(value):
        value = np.asarray(value)
        if value.dtype.kind in "biu" or value.dtype == np.float32:
            return value
    return as_numbers(given.name, value)


def _as_labels(name: str, value: Any) -> Any:
    if np.ma.is_masked(value):
        raise DataError(f"{name} has a missing label")
    try:
        array = np.asarray(value)
    except ValueError:
        raise DataError(f"{name} must hold labels, in rows of equal length") from None
    return np.asarray(value, object) if array.dtype.kind == "U" and not isinstance(value, np.ndarray) else array


def check_shape(given: Input, array: Any) -> None:
    name = given.name
    if array.ndim not in given.ranks:
        wanted = "an array" if given.kind == "known" and given.ranks[0] > 1 else SHAPES[given.ranks[0]]
        hint = f"; for one column, pass {name}.reshape(-1, 1)" if (array.ndim, given.ranks) == (1, (2,)) else ""
        hint = f"; pass {name}.ravel()" if array.ndim == 2 and array.shape[1] == 1 else hint
        raise DataError(
            f"{name} must be {wanted}, but it has shape {array.shape}{hint if given.kind != 'known' else ''}"
        )
    if 0 in array.shape:
        raise DataError(f"{name} is empty")


def require_finite(name: str, array: Any) -> None:
    if array.dtype.kind == "f" and (array.ndim or not math.isfinite(array)):
        numbers = array.data if is_sparse(array) else array
        flat = numbers.ravel("K")
        if not math.isfinite(flat.dot(flat)) and not (finite := np.isfinite(numbers)).all():
            place = place_in(array, int(np.argmin(finite)))
            raise DataError(
                f"{name}{place or ''} is {array[tuple(place)]}; every value must be present and finite",
                name=name,
                row=place[0] if place else None,
            )


def place_in(array: Any, at: int) -> list[int]:
    """The indices of the stored value with that number."""
    if is_sparse(array):
        return [int(np.searchsorted(array.indptr, at, "right") - 1), int(array.indices[at])]
    return [int(each) for each in np.unravel_index(at, array.shape)]


def sample_size(arrays: Mapping[str, Any]) -> int:
    lengths = {name: array.shape[0] for name, array in arrays.items()}
    if len(set(lengths.values())) > 1:
        found = listed([f"{name} has {count}" for name, count in lengths.items()])
        raise DataError(f"these share an index, but their numbers of rows differ: {found}")
    return next(iter(lengths.values()), 1)


def encoded(name: str, array: Any) -> tuple[Any, Any]:
    """The sorted labels, and the place of each entry among them."""
    if array.dtype.kind in "iu" and smallest(flat := array.ravel()) >= 0 and largest(flat) < 4 * array.size + 100:
        seen = np.bincount(flat.astype(np.intp, copy=False)) > 0
        return seen.nonzero()[0], array.astype(np.intp, copy=False) if everywhere(seen) else (seen.cumsum() - 1)[array]
    if array.dtype.kind != "O":
        labels, codes = np.unique(array, return_inverse=True)
        if labels[-1] != labels[-1]:
            place = place_in(array, int(np.argmax(array != array)))
            raise DataError(f"{name}{place} is missing", name=name, row=place[0] if place else None)
        return labels, codes.reshape(array.shape)
    return _encoded_objects(name, array)


def _encoded_objects(name: str, array: Any) -> tuple[Any, Any]:
    items = array.ravel().tolist()
    try:
        labels = sorted(set(items))
        is_sound = all(label is not None and label == label for label in labels)
    except TypeError:
        is_sound = False
    if not is_sound:
        at = next(
            (
                at
                for at, item in enumerate(items)
                if str(item) in ("None", "nan", "<NA>", "NaT") and not isinstance(item, str)
            ),
            None,
        )
        raise DataError(
            f"{name} mixes kinds of labels that cannot be sorted"
            if at is None
            else f"{name}{place_in(array, at)} is missing"
        )
    places = {label: at for at, label in enumerate(labels)}
    return np.array(labels), np.fromiter(map(places.__getitem__, items), np.intp, len(items)).reshape(array.shape)


def recoded(name: str, array: Any, labels: Any) -> Any:
    """The places among labels that were settled before."""
    seen, codes = encoded(name, array)
    places = {label: at for at, label in enumerate(labels.tolist())}
    if strangers := [label for label in seen.tolist() if label not in places]:
        shown = ", ".join(map(repr, labels[:8].tolist())) + (", ..." if len(labels) > 8 else "")
        raise DataError(f"{name} holds the label {strangers[0]!r}, which is not among its labels ({shown})")
    return np.array([places[label] for label in seen.tolist()])[codes]
