"""What the numeric form of every stage provides."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.bounds import limits
from derive.algebra.signs import Facts
from derive.errors import DeriveError
from derive.inference.vector.embedding import is_binary
from derive.model.model import Model
from derive.model.vector.roles import bare
from derive.numeric.vector.data import Data
from derive.numeric.vector.formulas import Program

Arrays = dict[str, Any]
Axes = dict[str, list[Sequence[Any]]]  # for each estimate, the labels along each axis


class Withheld(Exception):
    """Standard errors would mislead. The argument says why."""


class Kernel:
    """After `estimate`, the other methods find the estimates among the data's values."""

    name: str  # of the observed data
    tables: Sequence[str] = ()  # for which `estimate` raises a ValueError if they are dense and not finite

    def estimate(self, data: Data) -> Arrays:
        raise NotImplementedError

    def axes(self, data: Data) -> Axes:
        raise NotImplementedError

    def log_density(self, data: Data) -> Any:
        """Of each observation. A code may be one place that stands for all observations."""
        raise NotImplementedError

    def log_likelihood(self, data: Data) -> float:
        return np.sum(self.log_density(data))

    def stderr(self, data: Data) -> Arrays:
        raise NotImplementedError

    def mean(self, data: Data) -> Any:
        raise DeriveError(f"derive has no formula for the mean of {self.name} in this model")

    def outcomes(self, data: Data) -> Any:
        """The labels that one observation can have, or None if it is not a label."""
        return None

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {}


def outcomes_of(model: Model) -> Any:
    law = model.observations[0]
    if law.table:
        return np.array(sorted(float(value) for value, _ in law.table))
    return np.array([0, 1]) if is_binary(law) else None


def mean_of(model: Model) -> Program | None:
    """Of a value that is not censored. It is nan where the family has none."""
    law = model.observations[0]
    mean = None if law.cuts else (law.whole or law).formula("mean")
    exists = (law.whole or law).formula("has_mean")
    formula = mean if exists is None or mean is None else sp.Piecewise((mean, exists), evaluate=False)
    return None if mean is None else Program([bare(model.in_own_symbols(formula))])


def ranges_of(model: Model) -> dict[str, tuple[float, float]]:
    found = {}
    for unknown in model.sought:
        ends = [
            [float(end) for end in side if end.is_number and end.is_extended_real]
            for side in limits(unknown, model.conditions, Facts())
        ]
        lower, upper = max(ends[0], default=-np.inf), min(ends[1], default=np.inf)
        found[model.own(unknown).name] = (
            (max(lower, 0) ** 0.5, upper**0.5) if unknown in model.squares else (lower, upper)
        )
    return found
