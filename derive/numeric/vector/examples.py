"""Small data sets on which an answer in the notation of the notes can be judged by value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.errors import CheckError, DeriveError, NoEstimateError, SearchError
from derive.inference.points import ArrayPoint
from derive.inference.vector.working import VectorWorking
from derive.model.vector.samples import CATEGORIES, CLASSES, COLUMNS, ROWS, Sample

TRIES = 20
SMALLER = {size: size - 1 for size in (ROWS, COLUMNS, CLASSES, CATEGORIES)}
TINY = {ROWS: 6, COLUMNS: 2, CLASSES: 2, CATEGORIES: 3}


@dataclass(frozen=True)
class Example:
    inputs: dict[str, Any]
    labels: str | None
    estimates: dict[str, Any]
    values: dict[str, Any]  # of every name in the model and in the notes; the unknowns are at random values


def example(work: VectorWorking, function: Callable[..., Any], seed: int, is_tiny: bool = False) -> Example:
    """Every third has other sizes, so that a number cannot pass for n, K or d. A tiny one is for reading."""
    model = work.model
    labels = "seen" if model.letters or any(each.kind == "labels" for each in model.inputs.values()) else None
    for attempt in range(seed * TRIES, (seed + 1) * TRIES):
        resized = TINY if is_tiny else SMALLER if seed % 3 == 2 else {}
        sample = Sample(model, attempt, COLUMNS if resized is SMALLER else 2)
        _shrink(sample, resized)
        if is_tiny:
            sample.arrays |= {name: _rounded(sample.arrays[name]) for name in model.inputs}
        inputs = {name: sample.arrays[name] for name in model.inputs}
        expected = DeriveError if is_tiny else (NoEstimateError, SearchError)  # rounding may leave the support
        try:
            estimates = function(labels)(**inputs)
        except expected:
            continue
        usual = {size: work.points.values[size] for size in (work.n, *work.sizes.values())}
        sizes = {size: np.float64(resized.get(count, count)) for size, count in usual.items()}
        sizes |= {size: np.float64(sample.count(name)) for name, size in work.sizes.items() if name in sample.codes}
        squares = {sp.Symbol(f"{name}^2"): value**2 for name, value in sample.values.items()}
        hats = {work.hat(name): value for name, value in estimates.items()}
        point = ArrayPoint(squares | sample.values | sizes | hats, work.definitions)
        names = [*sample.values, *sizes, *hats, *work.definitions]
        return Example(inputs, labels, estimates, {name.name: point.of(name) for name in names})
    raise CheckError("derive found no small data set on which this model has an estimate")


def _shrink(sample: Sample, sizes: dict[int, int]) -> None:
    """Each size is known by its length. The last labels join the one before them."""
    for name, codes in sample.codes.items():
        if (count := sample.count(name)) in sizes:
            sample.arrays[name] = sample.codes[name] = np.minimum(codes, sizes[count])
    for arrays in (sample.arrays, sample.codes):
        arrays.update({name: _cut(array, sizes) for name, array in arrays.items() if np.ndim(array)})


def _cut(array: Any, sizes: dict[int, int]) -> Any:
    cut = array[tuple(slice(sizes.get(length)) for length in array.shape)].copy()
    if array.shape[-1] == CATEGORIES:  # counts and proportions keep their total
        tail = array[..., cut.shape[-1] :].sum(-1)
        cut[..., -1] += tail[tuple(map(slice, cut.shape[:-1]))] if array.ndim > 1 else tail
    return cut


def _rounded(array: Any) -> Any:
    is_shares = np.ndim(array) and np.allclose(np.sum(array, -1), 1)
    return array if is_shares else np.round(array, 1) + 0  # no -0
