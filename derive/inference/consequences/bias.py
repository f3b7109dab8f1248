"""The bias and the variance of each estimator that has them in closed form."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

import sympy as sp

from derive.algebra.notation import Expected, equals
from derive.algebra.rational import factored
from derive.algebra.terms import size
from derive.inference.consequences.expectation import Unknown
from derive.inference.consequences.sampling import Sampling
from derive.inference.solution import Solution
from derive.inference.steps import Step, step

LONGEST_SHOWN = 25


class Moments:
    def __init__(self, solution: Solution, sampling: Sampling) -> None:
        self.hats, self.sampling = solution.hats, sampling
        self.polynomials, self.means = {}, {}
        for unknown, hat in (
            solution.hats.items() if solution.kind == "closed" and sampling.work.model.likelihood is None else ()
        ):
            with suppress(Unknown):
                self.polynomials[unknown] = parts = sampling.polynomial(hat)
                self.means[unknown] = sampling.mean(parts)

    @cached_property
    def biases(self) -> dict[sp.Symbol, sp.Expr]:
        return {
            unknown: sp.S.Zero if mean == unknown else factored(mean - unknown, self.sampling.work.facts)
            for unknown, mean in self.means.items()
        }

    def variances(self, linear_only: bool = False) -> Iterator[tuple[sp.Symbol, sp.Expr]]:
        for unknown in self.means:
            with suppress(Unknown):
                if not linear_only or self.sampling.is_linear(self.polynomials[unknown]):
                    yield unknown, self.sampling.variance(self.polynomials[unknown])

    def steps(self) -> list[Step]:
        variances, steps = dict(self.variances(linear_only=True)), []
        for unknown, mean in self.means.items():
            hat, bias = self.hats[unknown], self.biases[unknown]
            shown = {"E": mean, "Var": variances.get(unknown)}
            lines = [
                equals(Expected(sp.Symbol(name), hat), value)
                for name, value in shown.items()
                if value is not None and size(value) <= LONGEST_SHOWN
            ]
            if size(mean) <= LONGEST_SHOWN:
                steps.append(step("unbiased" if bias == 0 else "biased", sp.Tuple(*lines), estimate=hat, bias=bias))
        return [step("moments"), *steps] * bool(steps)
