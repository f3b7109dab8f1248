"""What the example of any model shows: its inputs, and the values that the estimator returns for them."""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.notation import accented, chain
from derive.errors import DeriveError
from derive.inference.steps import Claim, Step, step
from derive.notes.document import Run
from derive.notes.example.claims import Rounds
from derive.notes.numerals import Grid, decimal, listing
from derive.numeric.inputs import model_name

if TYPE_CHECKING:
    from derive.derivation import Derivation

LONGEST_LIST = 40


class Example:
    def __init__(self, derivation: "Derivation", inputs: Mapping[str, Any], labels: Any = None) -> None:
        self.derivation, self.labels = derivation, labels
        self.results = derivation.function(labels)(**inputs)
        self.inputs = {model_name(key, ()): value for key, value in inputs.items()}

    def steps(self) -> list[Step]:
        given = [_stated(sp.Symbol(name), value) for name, value in self.inputs.items()]
        steps = [step("example", given=given), *self.working()]
        if self.mle:
            steps.append(step("example_mle", *self.mle.values()))
        self.derivation.judge.confirm(steps)
        return steps

    def working(self) -> Iterator[Step]:
        for name, labels in self.derivation.fit(labels=self.labels, **self.inputs).labels.items():
            if len(labels) <= LONGEST_LIST:
                yield step("example_labels", name=sp.Symbol(name), labels=[str(label) for label in labels])
        yield step("example_values" if self.derivation.kind == "closed" else "example_solver", *self.values())

    def values(self) -> list[Claim]:
        """Each estimate with its value; a stack of matrices, one at a time."""
        shown: dict[sp.Expr, Any] = {}
        for name, value in self.results.items():
            hat = self.tagged(sp.Symbol(name))
            stack = enumerate(value, 1) if np.ndim(value) > 2 else ()
            shown |= {Entry(hat, sp.Integer(at)): matrix for at, matrix in stack} or {hat: value}
        return [Rounds(chain(hat, *_rounded(value)), value) for hat, value in shown.items()]

    def tagged(self, unknown: sp.Symbol) -> sp.Symbol:
        return accented(unknown, "hat", self.derivation.method.upper())

    @cached_property
    def mle(self) -> Self | None:
        """Under MAP, the same example without the prior, if that has an estimate."""
        if self.derivation.method != "map":
            return None
        derived = self.derivation.of
        try:
            plain = derived(self.derivation.text, False)
            if known := [name for name in self.inputs if name in plain.estimates]:
                plain = derived(f"{self.derivation.text}\nknown {', '.join(known)}", False)
            return type(self)(plain, self.inputs_for(plain), self.labels)
        except DeriveError:
            return None

    def inputs_for(self, other: Any) -> dict[str, Any]:
        return {name: value for name, value in self.inputs.items() if name in other.model.inputs}


def _stated(name: sp.Symbol, value: Any) -> Run:
    shape = getattr(value, "shape", None) or np.shape(value)
    if math.prod(shape) > LONGEST_LIST or hasattr(value, "toarray"):
        return Run([name, f" with {' by '.join(map(str, shape))} values"])
    return listing(name, np.asarray(value))


def _rounded(value: Any) -> tuple[str, sp.Expr]:
    return ("approx", Grid.of(value)) if np.ndim(value) else decimal(value)
