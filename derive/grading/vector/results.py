"""The estimates that a text about vectors states, judged by their values."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Product, symbols_in
from derive.algebra.terms import substitute
from derive.grading.extremes import critical_sizes
from derive.grading.nodes import CONSTANT, Opaque, holds
from derive.grading.reading.statements import Side
from derive.grading.reading.syntax import Unreadable, factors_of, is_bracket, items
from derive.grading.results import is_rounded
from derive.grading.rounding import TINY, rounded_decimals
from derive.grading.vector.claims import VectorClaim, arrays_of, bare_claims, claims_in, final_claims
from derive.grading.vector.extremes import MAX_ROWS, Extreme
from derive.grading.vector.mistakes import counterexample, matches, name_mistake
from derive.grading.vector.nodes import Optimum
from derive.grading.vector.question import SAMPLES, Sample, Values
from derive.grading.vector.scope import Scope
from derive.grading.verdict import Verdict, unreadable

NEARLY = 5e-3  # a formula that comes this close on usual data is then held to its rounding error
ROUNDING, SEARCH_ERROR = 1e-13, 1e-6  # relative to the largest entry


class Results:
    """`given` holds the estimates for the exercise's own data."""

    def __init__(self, scope: Scope, asked: list[sp.Symbol], given: Mapping[str, Any] | None) -> None:
        self.scope, self.key, self.given = scope, scope.key, given
        claims = claims_in(scope) or (bare_claims(scope, asked[0]) if len(asked) == 1 else [])
        claims = [claim for claim in claims if given is not None or claim.number is None]
        targets = dict.fromkeys(claim.target for claim in claims if set(claim.unknowns) & set(asked))
        finals = [final_claims(scope, [claim for claim in claims if claim.target == each]) for each in targets]
        if self.key.derivation.kind == "numeric" and (count := len(scope.work.statements)) > 1:  # `w_j = 0 implies`
            finals = [own for own in finals if (own[0].has_hat or count == 2) and own[0].sides[-1].value != 0]
        self.finals = finals
        judged = [(own, self._judged(own)) for own in finals]
        self.verdicts = {
            u: each for u in asked if (each := self._combined([j for j in judged if u in j[0][0].unknowns]))
        }
        self.statements = [
            c.statement
            for own, verdict in judged
            for c in own
            if not self._is_working(c, verdict) and not holds(sp.Tuple(*(side.value for side in c.sides)), Opaque)
        ]

    def _combined(self, judged: list[tuple[list[VectorClaim], Verdict]]) -> Verdict | None:
        """An unknown may be given in a longer vector, or entry by entry. A solved form outweighs an arg max."""
        solved = [each for each in judged if not self._is_working(each[0][-1], each[1])] or judged
        faults = sorted((v for _, v in solved if v.verdict != "correct"), key=lambda each: each.verdict != "unreadable")
        entries = [own[0] for own, _ in solved if isinstance(own[0].target, Entry)]
        is_whole = len(entries) < len(solved) or entries and len(entries) >= len(self._truth(entries[0].unknowns[0]))
        lacking = [] if is_whole else [claim.unknowns[0].name for claim in entries[:1]]
        return faults[0] if faults else Verdict("correct", missing=lacking) if solved else None

    def _truth(self, unknown: sp.Symbol) -> Any:
        return np.atleast_1d(self.key.sample_points[0][unknown] if self.given is None else self.given[unknown.name])

    def _is_working(self, claim: VectorClaim, verdict: Verdict) -> bool:
        """An arg max, or an equation that is not solved."""
        is_equation = self.key.derivation.kind == "numeric" and verdict.mistake == "holds-unknown"
        return is_equation or holds(claim.sides[-1].value, Opaque)

    def is_firm(self, unknown: sp.Symbol) -> bool:
        """Whether it is stated with all its indices, and in terms of the data."""
        verdict = self.verdicts.get(unknown, Verdict("unreadable"))
        return verdict.verdict != "unreadable" and verdict.mistake not in ("shape", "holds-unknown", "restates")

    def values(self) -> Values:
        """The student's estimates for the first sample."""
        found: Values = {}
        for *_, claim in (own for own in self.finals if own[0].target in self.key.hats):
            shape = np.shape(self.key.sample_points[0][claim.target])
            for array in arrays_of(self.scope, claim.sides[-1].value, claim.indices, shape):
                if np.squeeze(array).shape == shape:
                    found[claim.target] = found[self.key.hats[claim.target]] = np.squeeze(array) ** (1 / claim.exponent)
        return found

    def _judged(self, claims: list[VectorClaim]) -> Verdict:
        for claim in claims:
            if fault := self._fault(claim, claim.sides[-1]):
                return fault
            for side in (side for side in claim.sides if self._is_solved(claim, side)):
                if miss := self._miss(claim, side):
                    is_hedged = len(claims) > 1 and any(each.is_alternative for each in claims)
                    return replace(miss, mistake="several-answers") if is_hedged else miss
        return Verdict("correct")

    def _is_solved(self, claim: VectorClaim, side: Side) -> bool:
        return self.scope.is_explicit(side.value) and not self.scope.strangers_in(side.value) - set(claim.indices)

    def _fault(self, claim: VectorClaim, side: Side) -> Verdict | None:
        """What keeps it from being worked out from the data."""
        scope, hats, held = self.scope, self.key.hats, self.scope.rests_on(side.value)
        plain = {unknown for own in self.finals for unknown in own[0].unknowns if not own[0].has_hat}
        own = {*claim.unknowns, *(hats[unknown] for unknown in claim.unknowns)}
        multipliers = {sp.Symbol("lambda")} - self.key.words.symbols if self.key.on_simplex else set()
        if holds(scope.as_written(side.value), Optimum):
            return Verdict("incorrect", "restates", side.line)
        if not scope.is_explicit(side.value) or CONSTANT in held:
            return unreadable(scope.work.text, Unreadable("write this out in terms of the data", side.tree))
        if claim.number is not None and not (
            np.ndim(self.key.sample_points[0][claim.unknowns[0]])
            and claim.number <= len(self._truth(claim.unknowns[0]))
        ):
            return unreadable(scope.work.text, Unreadable("the data do not tell which entry this is", side.tree))
        if held & {*own, *(hats.keys() - plain), *multipliers}:
            return Verdict("incorrect", "holds-unknown", side.line)
        used = [other[-1] for other in self.finals if set(other[0].unknowns) & set(scope.estimated_in(side.value))]
        if any(scope.rests_on(other.sides[-1].value) & own for other in used):
            return Verdict("incorrect", "circular", side.line)
        if strangers := {*scope.indices_in(side.value), *scope.strangers_in(side.value)} - set(claim.indices):
            problem = (
                f"'{min(each.name for each in strangers)}' is not a name of the model or an index of the left side"
            )
            return unreadable(scope.work.text, Unreadable(problem, side.tree))
        return None

    def _miss(self, claim: VectorClaim, side: Side) -> Verdict | None:
        if self.given is not None and not symbols_in(side.value):
            truth = self.scope.of(claim.target, {unknown: self.given[unknown.name] for unknown in claim.unknowns})
            is_right = self._are_numbers_right(side, np.ravel(truth) ** claim.exponent)
            return None if is_right else Verdict("incorrect", line=side.line)
        for sample in range(SAMPLES):
            if (found := self._difference(claim, side, sample)) is not None:
                tiny = self._difference(claim, side, SAMPLES) if len(self.key.examples) > SAMPLES else None
                shown = (SAMPLES, *tiny) if tiny and tiny[0] is not None else (sample, *found)
                if found[0] is None:
                    return Verdict("incorrect", "shape", side.line)
                mistake = name_mistake(self.key, claim, sample, *found)
                return Verdict("incorrect", mistake, side.line, counterexample(self.key, claim, *shown))
        return self._rare_miss(claim, side)

    def _rare_miss(self, claim: VectorClaim, side: Side) -> Verdict | None:
        """Of a formula that is right, or nearly so, on usual data."""
        written = self.scope.as_written(side.value)
        for sample in self.key.extremes(written):
            if (found := self._beyond_rounding(claim, side, sample)) is not None:
                return Verdict("incorrect", None, side.line, counterexample(self.key, claim, sample, *found))
        if max(critical_sizes(written, [self.key.derivation.work.n]), default=0) > MAX_ROWS:
            problem = "this changes at a sample size that is too large to try"
            return unreadable(self.scope.work.text, Unreadable(problem, side.tree))
        return None

    def _beyond_rounding(self, claim: VectorClaim, side: Side, sample: Extreme) -> tuple[Any, Any] | None:
        """The answer and the truth, if they differ by more than a change in the last digits of the inputs explains."""
        written = self.scope.as_written(side.value)
        array, truth = self._closest(claim, side, sample)
        if array is None or np.isinf(array).any() or holds(written, Product) and not np.all(np.abs(array) > TINY):
            return None  # a singular matrix, a division by zero, or a product beyond the floats
        tolerance = ROUNDING if self.key.derivation.kind == "closed" else SEARCH_ERROR
        gap, margin = np.abs(array - truth).max(), tolerance * np.abs(truth).max()
        for decimal, moved in rounded_decimals(side.value, self.key.objective).items():
            other, _ = self._closest(claim, replace(side, value=substitute(side.value, {decimal: moved})), sample)
            margin += 0 if other is None else np.abs(other - array).max()
        for twin in () if gap <= margin else sample.twins:
            other, its_truth = self._closest(claim, side, twin)
            if other is None or np.isnan(other).any() != np.isnan(array).any():
                return None
            margin += 30 * np.nan_to_num(np.abs(other - array).max() + np.abs(its_truth - truth).max())
        return None if gap <= margin else (array, truth)

    def _closest(self, claim: VectorClaim, side: Side, sample: Sample) -> tuple[Any, Any]:
        """The best reading of the answer, or None if none has the right shape; and the truth."""
        truth = self.scope.of(claim.target, sample=sample) ** claim.exponent
        arrays = map(np.squeeze, arrays_of(self.scope, side.value, claim.indices, truth.shape, sample))
        fitting = [array for array in arrays if array.shape == truth.shape]
        return min(
            fitting, key=lambda array: np.nan_to_num(np.abs(array - truth).max(), nan=np.inf), default=None
        ), truth

    def _difference(self, claim: VectorClaim, side: Side, sample: int) -> tuple[Any, Any] | None:
        """The answer and the truth, unless they match. The answer is None if it has no value of the right shape."""
        array, truth = self._closest(claim, side, sample)
        return None if array is not None and matches(array, truth, NEARLY) else (array, truth)

    def _are_numbers_right(self, side: Side, truth: Any) -> bool:
        bracket = factors_of(side.tree)[0].children[0]
        is_list = is_bracket(bracket) and len(items(bracket)) > 1
        parts = [Side(*pair, "=") for pair in zip(side.value.args, items(bracket), strict=False)] if is_list else [side]
        array = next(arrays_of(self.scope, side.value, (), truth.shape), np.array([])).ravel()
        if len(array) != len(truth):
            return False
        rounded = [*map(is_rounded, parts, truth)] if len(parts) == len(truth) else False
        return bool(np.all(np.isclose(array, truth, 1e-6, 1e-12 * np.abs(truth).max()) | rounded))
