"""What L, ell, J, p(w | D) and a student's own objective stand for, in the model and as the text stated them."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice, product
from typing import NamedTuple

import sympy as sp

from derive.algebra.nodes import Group
from derive.algebra.terms import find, substitute
from derive.algebra.vector.shapes import NoValue
from derive.grading.nodes import negative, times
from derive.grading.vector.nodes import LAST, Labelled
from derive.grading.vector.scope import Scope
from derive.grading.vector.working import moves
from derive.grading.vector.working.multipliers import Multipliers

MAX_READINGS = 8
LOSS_WORDS = {"loss", "cost", "negative", "error"} | {f"minimi{s}{end}" for s in "sz" for end in ("e", "es", "ing")}
ROLES = {
    "L": "likelihood",
    "density": "likelihood",
    "ell": "log-likelihood",
    "posterior": "posterior",
    "prior": "prior",
}
ROLES |= dict.fromkeys(["J", "NLL", "E", "RSS", "SSE", "MSE"], "loss")


class Reading(NamedTuple):
    """A logarithm or its exponential, and the factor that it may have: none, mean, positive, negative or any."""

    logarithm: sp.Expr
    is_product: bool = False
    factor: str = "none"

    @property
    def value(self) -> sp.Expr:
        return sp.exp(Group(self.logarithm), evaluate=False) if self.is_product else self.logarithm


def outline(formula: sp.Expr) -> sp.Expr:
    """ln L(w) and ln L are one thing."""
    return substitute(formula, {curve: curve.args[0] for curve in find(formula, Labelled)})


class Curves:
    def __init__(self, scope: Scope, multipliers: Multipliers) -> None:
        self.scope, self.key, self.multipliers = scope, scope.key, multipliers
        self.logs = list(dict.fromkeys([self.key.likelihood, self.key.objective]))
        self.stated: dict[sp.Expr, list[sp.Expr]] = {}  # the forms that the text has given to each outline, last first
        self.factors: dict[str, float] = {}  # by letter, the latest last: its last form over the model's own
        self.verified: set[str] = set()  # the names that were seen to be an objective
        self.prose: set[str] = set()
        self.is_lost = False  # whether the last form may have been on a line that was not understood

    def readings(self, curve: Labelled, sentence: set[str] | None = None) -> list[Reading]:
        """The most usual first. A function of the student's own has some only in the sentence that states it."""
        key, words, logs = self.key, sentence or set(), self.logs
        is_least = curve.name == "J" and words & LOSS_WORDS and not any(word.startswith("maximi") for word in words)
        losses = [Reading(each, factor="negative" if is_least else "any") for each in logs]
        usual = [Reading(each, factor="positive" if at else "mean") for at, each in enumerate(logs)]
        table = {
            "L": [*(Reading(each, True) for each in logs), *losses],
            "ell": usual + losses * bool(self.prose & LOSS_WORDS),
            "NLL": [each._replace(logarithm=negative(each.logarithm)) for each in usual],
            "posterior": ([Reading(key.objective, True)] if key.model.has_priors else []),
            "prior": ([Reading(key.prior, True)] if key.model.has_priors else []),
            "density": [Reading(key.likelihood, True)],
        }
        return table.get(curve.letter, losses if curve.letter in ROLES or sentence is not None else [])

    def note(self, head: sp.Expr, formula: sp.Expr) -> None:
        """Later derivatives may be those of this form."""
        with suppress(NoValue):
            whole = next(self.written_out(formula))
            self.scope.total(whole, moves.place(self.key, self.key.hats, 0.5))  # it is a number
            self.stated.setdefault(outline(head), []).insert(0, whole)

    def note_factor(self, letter: str, factor: float) -> None:
        self.factors.pop(letter, None)
        self.factors[letter] = factor

    def written_out(self, formula: sp.Expr, unknown: sp.Symbol | None = None) -> Iterator[sp.Expr]:
        """With each meaning of its curves. One that does not list the unknown is a constant."""
        curves = find(formula, Labelled)
        choices = [[sp.S.One] if self.is_constant(each, unknown) else self._meanings(each) for each in curves]
        if not all(choices):
            raise NoValue("a function has not been stated")
        for choice in islice(product(*choices), MAX_READINGS):
            if not self.scope.is_explicit(whole := substitute(formula, dict(zip(curves, choice, strict=True)))):
                raise NoValue("a label has no formula")
            yield whole

    def is_constant(self, curve: Labelled, unknown: sp.Symbol | None) -> bool:
        listed = self.scope.unknowns_in(curve)
        return bool(unknown and listed and unknown not in listed)

    def _meanings(self, curve: Labelled) -> list[sp.Expr]:
        if self.scope.indices_in(curve.args[1]) or curve.name.endswith("_i"):  # of one observation
            return []
        usual = [each.value for each in self.readings(curve) if each.factor not in ("any", "negative")]
        return [*self.stated.get(curve.args[0], [])[:3], *usual]

    def differentiated(self, function: sp.Expr) -> tuple[list[sp.Expr], bool]:
        """What the function under a derivative may be, and whether its factor is known."""
        stated = self.stated.get(outline(function), [])[:4]
        if not isinstance(function, Labelled) or function.name in ("ell", "NLL"):
            with suppress(NoValue):
                return [*stated, *self.written_out(function)], True
            return stated, True
        letter = next(reversed(self.factors), "") if function == LAST else function.letter
        scaled = [times(sp.Float(self.factors.get(letter, 1)), each) for each in self.logs]
        if function == LAST or "_" in function.name and not stated:  # the data's term, or the smooth part
            forms = [*self.stated.get(sp.Symbol(f"{letter}()"), [])[:2], *scaled]
            return list(dict.fromkeys([*forms, *map(self.key.without_kinks, forms)])), letter in self.factors
        return (stated, True) if stated or not self.readings(function) else (scaled, False)
