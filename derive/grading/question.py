"""What an answer is judged against: the derivation, its samples, and the numbers of this exercise."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Reduction, symbols_in
from derive.errors import DataError, DeriveError
from derive.grading.curves import Meanings, readings, settled_remarks
from derive.grading.reading.vocabulary import Vocabulary, key_of, vocabulary_of
from derive.grading.samples import Batch, Samples, Values, estimates_as_values, with_estimates
from derive.model.syntax import plain_name
from derive.numeric.inputs import as_numbers, model_name

if TYPE_CHECKING:
    from derive.scalar_derivation import ScalarDerivation

T = TypeVar("T")
TOPICS = ("posterior", "fisher", "bias")


class Key:
    """What is worked out once for a derivation, and serves every answer to it."""

    def __init__(self, derivation: "ScalarDerivation") -> None:
        self.derivation = derivation
        self.rivals: dict[Any, Any] = {}

    @cached_property
    def words(self) -> Vocabulary:
        return vocabulary_of(self.derivation)

    @cached_property
    def samples(self) -> Samples:
        return Samples(self.derivation)

    @cached_property
    def readings(self) -> dict[sp.Symbol, list[sp.Expr]]:
        return readings(self.derivation)

    @cached_property
    def remarks(self) -> Meanings:
        return settled_remarks(self.derivation)

    @cached_property
    def mle(self) -> "ScalarDerivation | None":
        """The rival that ignores the priors."""
        with suppress(DeriveError):
            rival = type(self.derivation)(self.derivation.text, False)
            return rival if rival.kind != "none" else None
        return None

    def mle_on(self, batch: Batch) -> Values:
        """unknown -> its MLE"""
        if (batch, "mle") not in self.rivals:
            self.rivals[batch, "mle"] = {}
            if self.mle is not None and batch.has_data:
                named = {*self.derivation.solution.definitions, *batch.hats.values()}
                with suppress(DataError):
                    values = with_estimates(self.mle, {k: v for k, v in batch.values.items() if k not in named})
                    self.rivals[batch, "mle"] = {u: values[hat] for u, hat in self.mle.solution.hats.items()}
        return self.rivals[batch, "mle"]


def kept(derivation: Any, make: Callable[[Any], T]) -> T:
    """The key lives as long as its derivation."""
    return vars(derivation).get("_key") or vars(derivation).setdefault("_key", make(derivation))


def asked(ask: Any, names: list[str]) -> tuple[list[str], list[str]]:
    """The topics and the unknowns that are asked for; none if the question does not say."""
    wishes = [plain_name(str(each)).strip() for each in (ask.split(",") if isinstance(ask, str) else ask or [])]
    by_key = {key_of(name): name for name in names}
    topics = [wish.lower() for wish in wishes if wish.lower() in TOPICS and wish not in names]
    others = [wish for wish in wishes if wish.lower() not in topics]
    if any(not wish.split("^")[0].isidentifier() or key_of(wish.split("^")[0]) not in by_key for wish in others):
        raise DeriveError(
            f"cannot ask for {', '.join(wishes)}; ask for some of {', '.join(names)}, or {', '.join(TOPICS)}"
        )
    return topics, [by_key[key_of(wish.split("^")[0])] for wish in others]


class Question:
    def __init__(self, derivation: "ScalarDerivation", ask: Any, inputs: Mapping[str, Any]) -> None:
        self.derivation, self.model, self.key = derivation, derivation.model, kept(derivation, Key)
        self.words = self.key.words
        self.names = {unknown: self.model.own(unknown).name for unknown in self.words.hats}
        self.topics, wanted = asked(ask, list(self.names.values()))
        self.moving = {*self.words.hats, *self.words.hats.values()}
        self.is_narrowed, self.wants_estimates = bool(wanted), bool(wanted or not self.topics)
        self.asked = [u for u, name in self.names.items() if (name in wanted if wanted else u in self.model.sought)]
        self.inputs = {model_name(name, self.model.names): value for name, value in inputs.items()}
        self.given = self._given() if derivation.kind != "none" else None

    @property
    def samples(self) -> Samples:
        return self.key.samples

    @property
    def for_lines(self) -> list[Batch]:
        """A line of working may be in symbols, or have the numbers of the exercise put in."""
        return [*self.samples.moderate[:1], *filter(None, [self.given])]

    @cached_property
    def pinned(self) -> Samples:
        """Other data, with the sizes and known values of this exercise."""
        fixed = (*self.model.known, *self.model.sizes.values())
        return Samples(self.derivation, {name: value for name, value in self._values().items() if name in fixed})

    def is_written_squared(self, unknown: sp.Symbol) -> bool:
        return bool(
            re.search(rf"\b{re.escape(self.names[unknown])}\s*(\^|\*\*)\s*2\s*[),;]", plain_name(self.model.text))
        )

    def _values(self) -> Values:
        values = {sp.Symbol(name): as_numbers(name, value)[..., None] for name, value in self.inputs.items()}
        sizes = {self.model.sizes[entry.indices[0]]: entry.base for entry in self.model.data if entry.base in values}
        return values | {size: np.full(1, float(len(values[base]))) for size, base in sizes.items()}

    def _given(self) -> Batch | None:
        """The exercise's own data, or their statistics."""
        derivation = self.derivation
        if set(self.inputs) <= {name.name for name in self.model.known} and (
            self.model.observations or not self.inputs
        ):
            return None
        found = derivation.function()(**self.inputs)
        if any(np.ndim(value) for value in found.values()):
            raise DeriveError("an answer is checked against one data set, not a batch")
        values = self._values() | estimates_as_values(derivation, found)
        values |= {sp.Symbol(f"{name}_hat"): np.full(1, found[name.name]) for name in self.model.reports}
        values |= {unknown: 0.9 * values[hat] + 0.04 for unknown, hat in derivation.solution.hats.items()}
        counts = [values.get(sp.Symbol(name)) for name in ("alpha_1", "alpha_0")]
        if all(count is not None for count in counts) and "alpha_1" in derivation.named.stand_for:
            values = _tosses(derivation, *counts) | values
        for name, definition in derivation.solution.definitions.items():
            if symbols_in(definition) <= values.keys():
                values.setdefault(name, evaluate(definition, values))
        sums = {node: name for name, node in derivation.named.stand_for.items() if isinstance(node, Reduction)}
        values |= {node: values[sp.Symbol(name)] for node, name in sums.items() if sp.Symbol(name) in values}
        return Batch(derivation, values, 1)


def _tosses(derivation: "ScalarDerivation", ones: Any, zeros: Any) -> Values:
    """Counts of ones and zeros settle the data, but for their order."""
    entry, total = derivation.model.data[0], float((ones + zeros)[0])
    data = {entry.base: 1.0 * (np.arange(total) < ones)[:, None]} if total <= 1000 else {}
    return {derivation.model.sizes[entry.indices[0]]: ones + zeros, **data}
