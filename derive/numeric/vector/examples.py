"""Small data sets on which an answer in the notation of the notes can be judged by value."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sympy as sp

from derive.errors import CheckError, NoEstimateError
from derive.inference.vector.judge import VectorJudge
from derive.inference.vector.working import VectorWorking
from derive.model.vector.samples import Sample

TRIES = 20


@dataclass(frozen=True)
class Example:
    inputs: dict[str, Any]
    labels: str | None
    estimates: dict[str, Any]
    values: dict[str, Any]  # of every name in the model and in the notes; the unknowns are at random values


def example(work: VectorWorking, function: Callable[..., Any], seed: int) -> Example:
    model = work.model
    labels = "seen" if model.letters or any(each.kind == "labels" for each in model.inputs.values()) else None
    for attempt in range(seed * TRIES, (seed + 1) * TRIES):
        sample = Sample(model, attempt)
        inputs = {name: sample.arrays[name] for name in model.inputs}
        try:
            estimates = function(labels)(**inputs)
        except NoEstimateError:
            continue
        sizes = {size: work.judge.values[size] for size in work.sizes.values()}
        squares = {sp.Symbol(f"{name}^2"): value**2 for name, value in sample.values.items()}
        hats = {work.hat(name): value for name, value in estimates.items()}
        judge = VectorJudge(squares | sample.values | sizes | hats, work.definitions)
        names = [*sample.values, *sizes, *hats, *work.definitions]
        return Example(inputs, labels, estimates, {name.name: judge.of(name) for name in names})
    raise CheckError("derive found no small data set on which this model has an estimate")
