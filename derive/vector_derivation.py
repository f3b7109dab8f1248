"""The pipeline for a model with vectors, matrices or groups: read its parts, and solve each."""

from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra.printing.order import Order
from derive.algebra.vector.nodes import plus
from derive.derivation import Derivation
from derive.inference.steps import Step
from derive.inference.vector.solution import all_steps, solve_part
from derive.inference.vector.working import VectorWorking
from derive.model.vector.build import read_vector_model
from derive.scalar_derivation import ScalarDerivation

if TYPE_CHECKING:
    from derive.numeric.vector.examples import Example
    from derive.numeric.vector.fitted import Fitted
    from derive.numeric.vector.function import VectorEstimator

Labels = Mapping[str, Any] | str | None


class VectorDerivation(Derivation):
    def __init__(self, text: str, use_priors: bool | None) -> None:
        self.text = text
        self.model = read_vector_model(text, use_priors)
        self.method = "map" if self.model.has_priors else "mle"
        self.work = VectorWorking(self.model, ScalarDerivation)
        self.parts = [solve_part(part, self.work) for part in self.model.parts]
        self.judge = self.work.judge
        self.judge.confirm(each for part in self.parts for each in part.steps)
        self.judge.require(*self.work.unshown)
        self.stages = tuple(part.stage for part in self.parts)
        self.kind = min((part.kind for part in self.parts), key=["none", "numeric", "closed"].index)
        self.log_likelihood = plus(*(part.log_likelihood for part in self.parts))
        self.log_prior = plus(*(part.log_prior for part in self.parts))
        self.score = {name: slope for part in self.parts for name, slope in part.score.items()}
        self.loss = next((part.loss for part in self.parts if part.loss), None)
        self.statistics = {name.name: self.work.definitions[name] for name in self.work.statistics}

    @cached_property
    def estimates(self) -> dict[str, sp.Expr]:
        if self.kind == "none":
            return {}
        found = {name: formula for part in self.parts for name, formula in part.estimates.items()}
        hats = {sp.Symbol(name): self.work.hat(name) for name in self.model.sought}
        reports = {name: formula.xreplace(hats) for name, formula in self.model.reports.items()}
        return {name: found[name] for name in self.model.sought} | reports

    @cached_property
    def steps(self) -> list[Step]:
        steps = all_steps(self.parts, self.work)
        self.judge.confirm(steps)
        return steps

    @cached_property
    def order(self) -> Order:
        inner = [derivation.order for part in self.parts for derivation in part.derivations]
        given = self.model.ordered_inputs
        data, known = ([sp.Symbol(each.name) for each in given if (each.kind == "known") == side] for side in (0, 1))
        moving = [
            name for name in self.work.definitions if name not in self.work.statistics and "_hat" not in name.name
        ]
        unknowns = [symbol for name in self.model.sought for symbol in (self.work.hat(name), sp.Symbol(name))]
        unknowns = [*(u for order in inner for u in order.unknowns), *unknowns, *moving]
        places = [*data, *self.work.statistics, *(symbol for order in inner for symbol in order.places)]
        return Order([*places, self.work.n, *self.work.sizes.values(), *known], unknowns)

    @property
    def inputs(self) -> dict[str, str]:
        """Each keyword of the function: a "known" value, or for each row "numbers", "label", "vector" or "labels"."""
        kinds = {("numbers", 2): "vector", ("labels", 1): "label"}
        return {name: kinds.get((each.kind, each.ranks[0]), each.kind) for name, each in self.model.inputs.items()}

    def function(self, labels: Labels = None, on_error: str = "raise") -> "VectorEstimator":
        from derive.numeric.vector.function import VectorEstimator

        return VectorEstimator(self, labels, on_error)

    @cached_property
    def kernels(self) -> list[Any]:
        from derive.numeric.vector.function import kernels

        return kernels(self.model, self.stages, self.kind)

    def fitted(self, inputs: Mapping[str, Any], labels: Labels = None, on_error: str = "raise") -> "Fitted":
        """The estimates for one data set, with all that `fit` reports about them."""
        from derive.numeric.vector.fitted import Fitted

        return Fitted(self.function(labels, on_error), inputs)

    def sample(self, seed: int = 0, is_tiny: bool = False) -> "Example":
        """A small data set, its estimates, and the values of the notation that the notes use."""
        from derive.numeric.vector.examples import example

        return example(self.work, self.function, seed, is_tiny)
