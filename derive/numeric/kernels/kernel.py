"""What every kernel provides. All but the estimate follows from the factors; a kernel may know a quicker way."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.bounds import limits
from derive.algebra.indexed.calculus import summed
from derive.algebra.nodes import cases
from derive.algebra.signs import Facts
from derive.algebra.terms import depends, ungroup
from derive.errors import DeriveError
from derive.inference.blocks.block import ArrayBlock
from derive.inference.blocks.embedding import is_binary
from derive.inference.blocks.joint import box_of, is_smooth
from derive.model.arrays import Domain
from derive.model.factors import Factor
from derive.model.model import Model
from derive.numeric.checks import FactorChecks
from derive.numeric.contraction import Contraction
from derive.numeric.data import Data
from derive.numeric.descent.surface import Derivatives, Surface, TooManyUnknowns
from derive.numeric.stable import stable

Arrays = dict[str, Any]
Axes = dict[str, list[Sequence[Any]]]  # for each estimate, the labels along each axis
ScalarErrors = Callable[..., Arrays]  # the standard errors of a scalar block, for its inputs by keyword


class Withheld(Exception):
    """Standard errors would mislead. The argument says why."""


class Kernel:
    """After `estimate`, the other methods find the estimates among the data's values."""

    tables: Sequence[str] = ()  # for which `estimate` raises a ValueError if they are dense and not finite

    def __init__(self, block: ArrayBlock) -> None:
        self.block, self.model, self.laws = block, block.model, block.part.observations
        self.name = self.laws[0].name.name
        self.sample = self.model.inputs[self.name].sample

    def estimate(self, data: Data) -> Arrays:
        raise NotImplementedError

    @cached_property
    def checks(self) -> FactorChecks:
        return FactorChecks(self.block.part)

    @cached_property
    def derivatives(self) -> Derivatives:
        return Derivatives(self.block.part)

    def contraction(self, data: Data) -> Contraction:
        return data.contraction(self.model, {name.name for each in self.block.part.factors for name in each.symbols})

    def axes(self, data: Data) -> Axes:
        shapes = {name.name: self.model.shapes.get(name, ()) for name in self.block.part.unknowns}
        return {name: [data.places(self.model, axis) for axis in shape] for name, shape in shapes.items()}

    def log_density(self, data: Data, law: Factor) -> Any:
        """Of each observation. A code may be one place that stands for all observations."""
        self.checks.require_observed(law, data, values := self.contraction(data))
        inside = [each for each in law.conditions if depends(each, self.model.sought) and depends(each, [law.name])]
        logs = stable(law.log_density)
        for condition in inside:
            logs = cases((logs, condition), (-sp.oo, sp.true))
        return values(summed(logs, *law.ranges[1:]), law.ranges[:1])

    def log_likelihood(self, data: Data, law: Factor) -> float:
        return np.sum(self.log_density(data, law))

    def mean(self, data: Data, law: Factor) -> Any:
        if law.mean is None:
            raise DeriveError(f"derive has no formula for the mean of {law.name} in this model")
        own = self.model.ranges_of(law.name)[len(law.ranges) :]
        return np.array(
            self.contraction(data)(self.model.array(law.mean)(*dict(own)) if own else law.mean, [*law.ranges, *own])
        )

    def outcomes(self, data: Data, law: Factor) -> Any:
        """The labels that one observation can have, or None if it is not a label."""
        if len(self.model.shapes.get(law.name, ())) != 1 or not law.ranges:
            return None
        return data.labels.get(law.name.name, outcomes_of(law))

    def stderr(self, data: Data, of_numbers: ScalarErrors) -> Arrays:
        """From the curvature of the objective at the estimate."""
        part = self.block.part
        if not is_smooth(part):
            raise Withheld("the objective is not smooth, so its curvature does not measure the uncertainty")
        try:
            surface = Surface(self.derivatives, box_of(part), self.contraction(data))
        except TooManyUnknowns as reason:
            raise Withheld(str(reason)) from None
        if (errors := surface.standard_errors(data.values)) is None:
            raise Withheld("the estimate is on an edge, or the objective has no curvature in some direction there")
        return errors

    def ranges(self, data: Data) -> dict[str, tuple[Any, Any]]:
        """Of each entry, as far as numbers bound it."""
        return {name.name: range_of(name, self.model, data) for name in self.block.part.unknowns}


def outcomes_of(law: Factor) -> Any:
    if law.plain and law.plain.table:
        return np.array(sorted(float(value) for value, _ in law.plain.table))
    return np.array([0, 1]) if law.plain and is_binary(law.plain) else None


def range_of(name: sp.Symbol, model: Model, data: Data) -> tuple[Any, Any]:
    domain = model.domains.get(name)
    if domain is Domain.DEFINITE:
        return np.where(np.eye(data.values[name.name].shape[-1]) > 0, 0, -np.inf), np.inf
    lower, upper = (
        [float(end) for end in map(ungroup, side) if end.is_number and end.is_extended_real]
        for side in limits(name, model.conditions, Facts(each for each in model.conditions if name in each.args))
    )
    lower += [0.0] if domain else []
    return max(lower, default=-np.inf), min(upper, default=1.0 if domain is Domain.SIMPLEX else np.inf)
