"""The pipeline for a scalar model: read it, build the objective, solve, and work out what follows."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra.printing.order import Order
from derive.algebra.terms import ungroup
from derive.derivation import Derivation
from derive.errors import DeriveError
from derive.inference.consequences import Consequences
from derive.inference.consequences.information import irregularity
from derive.inference.consequences.kernels import Member
from derive.inference.introduction import introduce
from derive.inference.objective import build_objective
from derive.inference.problem import score_of
from derive.inference.solution import solve
from derive.inference.statistics import Statistics, name_statistics
from derive.inference.steps import Step
from derive.inference.working import Working
from derive.model.build import read_model
from derive.model.distributions import Distribution
from derive.model.model import base_of

if TYPE_CHECKING:
    from derive.numeric.function import Estimator


class ScalarDerivation(Derivation):
    def __init__(self, text: str, use_priors: bool | None) -> None:
        self.text = text
        self.model = read_model(text, use_priors)
        self.method = "map" if self.model.priors else "mle"
        work = Working(self.model)
        self.judge = work.judge
        self.objective = build_objective(work)
        self.solution = solve(self.objective)
        self.kind = self.solution.kind
        self.consequences = Consequences(self.objective, self.solution)

    @cached_property
    def named(self) -> Statistics:
        return name_statistics(self.model, self.solution)

    @cached_property
    def estimates(self) -> dict[str, sp.Expr]:
        return self.named.estimates

    @cached_property
    def statistics(self) -> dict[str, sp.Expr]:
        return self.named.used

    @cached_property
    def steps(self) -> list[Step]:
        steps = [*introduce(self.model), *self.objective.steps, *self.solution.steps, *self.consequences.steps()]
        self.judge.confirm(steps)
        return steps

    @cached_property
    def order(self) -> Order:
        model, hats = self.model, self.solution.hats
        data = [*(base_of(law.variable) for law in model.observations), *map(base_of, model.data)]
        statistics = [name for name in self.objective.problem.work.definitions if name not in hats.values()]
        unknowns = [symbol for unknown in model.sought for symbol in (hats.get(unknown, unknown), unknown)]
        return Order(
            [*data, *statistics, *model.sizes.values(), *model.known], unknowns, bool(re.search(r"\d\.\d", self.text))
        )

    @cached_property
    def log_likelihood(self) -> sp.Expr:
        return self._plain(self.objective.log_likelihood)

    @cached_property
    def score(self) -> dict[str, sp.Expr]:
        """The derivative of the objective (under MAP, the log-posterior) in each real unknown."""
        model = self.model
        slopes = {u: score_of(self.objective.problem, u) for u in model.sought if not model.is_discrete(u)}
        return {model.own(u).name: self._plain(slope * model.jacobian(u)) for u, slope in slopes.items()}

    @cached_property
    def irregular(self) -> str | None:
        """Why the Fisher information and standard errors are withheld, if they are."""
        return irregularity(self.objective)

    @cached_property
    def fisher_information(self) -> sp.Expr | sp.Matrix | None:
        """Of the whole sample: an expression for one unknown, and a matrix in the order of `estimates` for several."""
        rows = [[self._plain(entry) for entry in row] for row in self.consequences.information or ()]
        return sp.ImmutableMatrix(rows) if len(rows) > 1 else rows[0][0] if rows else None

    @cached_property
    def bias(self) -> dict[str, sp.Expr] | None:
        """By the quantity that the derivation works in, such as "mu" and "sigma^2"."""
        return {unknown.name: self._plain(bias) for unknown, bias in self.consequences.moments.biases.items()} or None

    @cached_property
    def variance(self) -> dict[str, sp.Expr] | None:
        return {unknown.name: self._plain(value) for unknown, value in self.consequences.moments.variances()} or None

    @cached_property
    def posterior(self) -> Distribution | None:
        found = self.consequences.posterior
        return found.member.law.mapped(ungroup) if found else None

    @cached_property
    def evidence(self) -> sp.Expr | None:
        evidence = self.consequences.posterior and self.consequences.posterior.evidence
        return None if evidence is None else self._plain(evidence)

    @cached_property
    def predictive(self) -> sp.Expr | None:
        """The density or mass function of a new observation, x_new."""
        found = self.consequences.posterior and self.consequences.posterior.predictive
        return None if found is None else self._plain(found.law.density if isinstance(found, Member) else found)

    def _plain(self, expr: sp.Expr) -> sp.Expr:
        return ungroup(self.model.in_own_symbols(expr))

    def function(self, labels: Mapping[str, Any] | str | None = None, on_error: str = "raise") -> "Estimator":
        from derive.numeric.function import Estimator

        if labels is not None:
            raise DeriveError("this model has no categories or groups, so it takes no labels")
        return Estimator(self, on_error)
