"""The key of a derivation in which every unknown is a number."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.errors import DataError, DeriveError
from derive.grading.judging.batches.batch import Batch
from derive.grading.judging.batches.judge import BatchJudge
from derive.grading.judging.batches.names import vocabulary_of
from derive.grading.judging.batches.remarks import information_in, settled_remarks
from derive.grading.judging.batches.samples import Samples, with_estimates
from derive.grading.judging.key import Key, Values
from derive.grading.nodes import Rate
from derive.grading.reading.vocabulary import Vocabulary
from derive.grading.scope import Scope
from derive.model.names import base_of
from derive.model.syntax import plain_name
from derive.numeric.inputs import model_name

if TYPE_CHECKING:
    from derive.derivation import Derivation


class BatchKey(Key):
    has_topics = True

    def __init__(self, derivation: "Derivation") -> None:
        super().__init__(derivation)
        self.model, objective = derivation.model, derivation.scalar.objective
        self.hats, self.sought, self.known = self.words.hats, self.model.sought, tuple(self.model.known)
        self.names = {unknown: self.model.own(unknown).name for unknown in self.hats}
        self.sizes = self.model.sizes
        self.likelihood, self.prior = objective.log_likelihood, objective.log_prior
        self.objective = objective.problem.objective
        self.rivals: dict[Any, Any] = {}

    @cached_property
    def words(self) -> Vocabulary:
        return vocabulary_of(self.derivation)

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.derivation)

    @cached_property
    def best(self) -> Values:
        return self.samples.moderate[0].best

    @cached_property
    def drawn(self) -> Values:
        return {unknown: self.samples.moderate[0].values[unknown] for unknown in self.sought}

    @cached_property
    def curves(self) -> Mapping[str, list[sp.Expr]]:
        laws = {base_of(law.variable): [law, law.whole] if law.whole else [law] for law in self.model.observations}
        own = {f"density of {base}": [sp.log(each.density, evaluate=False) for each in laws[base]] for base in laws}
        scores = [Rate(each, u) for each in dict.fromkeys([self.objective, self.likelihood]) for u in self.sought]
        seconds = [Rate(score, unknown) for score in scores for unknown in self.sought]
        return own | {"densities": sum(own.values(), []), "score": scores, "derivative": scores + seconds}

    @cached_property
    def remarks(self) -> Mapping[sp.Basic, sp.Expr]:
        return settled_remarks(self.derivation)

    @cached_property
    def information(self) -> list[list[sp.Expr]]:
        return [sum(information_in(self.derivation, of_squares), []) for of_squares in (True, False)]

    @cached_property
    def searched_first(self) -> list[sp.Symbol]:
        return sorted(
            self.sought, key=lambda unknown: self.hats[unknown] in self.derivation.scalar.solution.definitions
        )

    def judge(self, scope: Scope) -> BatchJudge:
        return BatchJudge(scope, self)

    def in_own_names(self, inputs: Mapping[str, Any]) -> dict[str, Any]:
        return {model_name(name, self.model.names): value for name, value in inputs.items()}

    def estimates_for(self, inputs: Mapping[str, Any]) -> Mapping[str, Any] | None:
        inputs = self.in_own_names(inputs)
        if set(inputs) <= {name.name for name in self.known} and (self.model.observations or not inputs):
            return None
        found = self.derivation.function()(**inputs)
        if any(np.ndim(value) for value in found.values()):
            raise DeriveError("an answer is checked against one data set, not a batch")
        return found

    def as_asked(self, unknown: sp.Symbol) -> sp.Expr:
        squared = rf"\b{re.escape(self.names[unknown])}\s*(\^|\*\*)\s*2\s*[),;]"
        is_root = unknown in self.model.squares and not re.search(squared, plain_name(self.model.text))
        return sp.sqrt(self.hats[unknown]) if is_root else self.hats[unknown]

    def mle_on(self, batch: Batch) -> Values:
        """unknown -> its MLE"""
        if (batch, "mle") not in self.rivals:
            self.rivals[batch, "mle"] = {}
            if self.mle is not None and batch.has_data:
                named = {*self.derivation.scalar.solution.definitions, *batch.hats.values()}
                with suppress(DataError):
                    values = with_estimates(self.mle, {k: v for k, v in batch.values.items() if k not in named})
                    self.rivals[batch, "mle"] = {u: values[hat] for u, hat in self.mle.scalar.solution.hats.items()}
        return self.rivals[batch, "mle"]
