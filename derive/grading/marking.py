"""From the statements of one answer to its verdict."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import sympy as sp

from derive.algebra.nodes import Reduction, symbols_in
from derive.algebra.terms import find, is_inequality
from derive.grading import equations, hedges
from derive.grading.claims import (
    ESTIMATE_WORDS,
    FIRM,
    PLAIN,
    Claim,
    as_one_formula,
    claims_in,
    explicit_side,
    final_claims,
)
from derive.grading.extremes import critical_sizes
from derive.grading.follows import follows
from derive.grading.lines import Lines
from derive.grading.mistakes import name_mistake
from derive.grading.nodes import CONSTANT, EITHER_SIGN, LOST, Curve, Opaque, holds, minus
from derive.grading.question import Question
from derive.grading.reading.statements import Side, Statement, Work
from derive.grading.reading.syntax import Unreadable, leaves
from derive.grading.results import Miss, is_rounded, miss_of
from derive.grading.samples import Batch, inputs_of
from derive.grading.showing import read_as
from derive.grading.stationarity import is_equation
from derive.grading.verdict import Counterexample, Slip, Verdict, unreadable


class Marking:
    def __init__(self, question: Question, work: Work) -> None:
        self.question, self.work, self.words = question, work, question.words
        self.lines = Lines(question)
        self.claims = claims_in(work, self.words, self._default() if question.wants_estimates else None)
        # After `mu = x_bar`, a later formula may call the estimate mu.
        hatted = {claim.unknown for claim in self.claims.values() if claim.weight == FIRM}
        self.plain = {
            c.unknown for c in self.claims.values() if c.unknown not in hatted and explicit_side(c, self.words, set())
        }
        named = dict.fromkeys(claim.unknown for claim in self.claims.values())
        self.by_unknown = {u: [claim for claim in self.claims.values() if claim.unknown == u] for u in named}
        self.finals = {u: final_claims(claims, self.words, self.plain) for u, claims in self.by_unknown.items()}
        self.finals = {u: finals for u, finals in self.finals.items() if finals and self._counts(finals[-1])}
        self.finals = self.finals if question.wants_estimates else {}

    def _default(self) -> sp.Expr | None:
        """What a formula without a left side stands for: the only unknown that is asked, as the model writes it."""
        if len(self.question.asked) != 1 or (
            self.question.derivation.kind == "numeric" and self._has_working() and not self.question.given
        ):
            return None
        [unknown] = self.question.asked
        is_root = unknown in self.question.model.squares and not self.question.is_written_squared(unknown)
        return sp.sqrt(self.words.hats[unknown]) if is_root else self.words.hats[unknown]

    def _counts(self, claim: Claim) -> bool:
        """A value that is mentioned in passing is an answer only if it rests on the data, or if there is no other."""
        is_asked = claim.unknown in self.question.asked or not self.question.is_narrowed
        is_alone = all(other.weight < PLAIN for other in self.claims.values()) and len(self.work.statements) < 3
        is_meant = claim.weight >= PLAIN or is_alone or bool(symbols_in(claim.sides[-1].value) or self.question.given)
        return is_asked and is_meant and not claim.statement.is_supposed

    def slips(self) -> Iterator[tuple[Statement, Slip | None]]:
        finals = [claim for claims in self.finals.values() for claim in claims]
        for at, statement in enumerate(self.work.statements):
            claim = self.claims.get(at)
            if claim is None:
                slip = None if statement.is_supposed or statement.is_interval else self.lines.slip_in(statement)
            else:
                slip = self._slip_in(claim, any(claim is final for final in finals))
                self.lines.note_value(claim.unknown, claim.value_of(claim.sides[-1].value))
            yield statement, slip

    def _slip_in(self, claim: Claim, is_final: bool) -> Slip | None:
        """A value on the way need only hold on one branch of the estimator. The answer is judged apart."""
        if (claim.weight < PLAIN and not is_final) or (
            self.question.is_narrowed and claim.unknown not in self.question.asked
        ):
            return None
        if claim.statement.is_interval or (not is_final and self._has_alternative(claim)):
            return None
        for side in claim.sides[: -1 if is_final else None]:
            residual = minus(claim.target, side.value)
            if (
                not holds(side.value, Opaque, Curve)
                and not self._is_near(claim, side)
                and not is_equation(self.question, residual)
            ) and (not explicit_side(replace(claim, sides=[side]), self.words, set()) or self._miss(claim, side)):
                return Slip(side, "result" if is_final or claim.weight == FIRM else "equation", residual)
        return None

    def _has_alternative(self, claim: Claim) -> bool:
        """`theta = 0 or theta = x_bar` lists roots, on the way to choosing one."""
        claims = self.by_unknown[claim.unknown]
        at = next(at for at, other in enumerate(claims) if other is claim)
        return any(other.is_alternative for other in claims[at : at + 2])

    def _is_near(self, claim: Claim, side: Side) -> bool:
        """Arithmetic on rounded numbers, on the way to the answer."""
        given = self.question.given
        if given is None or not any("." in leaf for leaf in leaves(side.tree)):
            return False
        return bool(np.isclose(given.of(side.value, given.best), given.of(claim.target, given.best), 0.02, 0)[0])

    def _miss(self, claim: Claim, side: Side, formula: sp.Expr | None = None) -> Miss | None:
        given = self.question.given
        if given and is_rounded(side, float(given.of(claim.target, self._at_estimate(given))[0])):
            return None
        return miss_of(self.question, claim.unknown, claim.value_of(side.value) if formula is None else formula)

    def _at_estimate(self, batch: Batch) -> dict:
        return {name: batch.values[hat] for name, hat in self.words.hats.items()}

    def _offers(self, finals: list[Claim]) -> list[tuple[Claim, Side, sp.Expr]]:
        """Every formula that is offered as the answer. All must be right."""
        last = finals[-1]
        if any(claim.statement.condition is not None for claim in finals):
            return [(last, last.sides[-1], as_one_formula(finals))]
        sides = [(c, side) for c in finals for side in (c.sides if c.statement.is_interval else c.sides[-1:])]
        return [(claim, side, claim.value_of(side.value)) for claim, side in sides]

    def _judged(self, unknown: sp.Symbol) -> Verdict:
        offers, name = self._offers(self.finals[unknown]), self.question.names[unknown]
        misses = [
            (claim, side, formula, miss)
            for claim, side, formula in offers
            if (miss := self._miss(claim, side, formula))
        ]
        is_double = any(EITHER_SIGN in symbols_in(formula) for *_, formula in offers)
        if self._is_circular(unknown) or is_double:
            return Verdict(
                "incorrect", "several-answers" if is_double else "circular", offers[-1][1].line, parts={name: False}
            )
        if not misses:
            for _, side, formula in offers:
                sizes = critical_sizes(formula, self.question.model.sizes.values())
                if max(sizes, default=0) > self.question.samples.largest_size(formula):
                    raise Unreadable("this changes at a sample size that is too large to try", side.tree)
            return Verdict("correct", parts={name: True})
        claim, side, formula, miss = misses[0]
        if symbols_in(formula) & {LOST, CONSTANT}:
            raise Unreadable("write out the constant, or whether the variance divides by n or by n - 1", side.tree)
        is_hedged = len(misses) < len(offers) and not claim.statement.is_interval
        mistake = "several-answers" if is_hedged else name_mistake(self.question, unknown, formula)
        return Verdict("incorrect", mistake, side.line, self._example(claim, miss), parts={name: False})

    def _is_circular(self, unknown: sp.Symbol) -> bool:
        def uses(one: sp.Symbol) -> set[sp.Symbol]:
            held = set().union(*(symbols_in(claim.sides[-1].value) for claim in self.finals.get(one, [])))
            return {other for other, hat in self.words.hats.items() if held & {other, hat}}

        reached = uses(unknown)
        for _ in self.words.hats:
            reached = reached.union(*map(uses, reached))
        return unknown in reached

    def _example(self, claim: Claim, miss: Miss) -> Counterexample:
        question, batch = self.question, miss.batch
        if batch is question.given:
            inputs = {name: np.asarray(value, float).tolist() for name, value in question.inputs.items()}
        else:
            inputs = {
                name: value[miss.sample_point].tolist()
                for name, value in inputs_of(question.derivation, batch.values).items()
            }
        truth, value = float(batch.of(self.words.hats[claim.unknown])[miss.sample_point]), miss.value
        if claim.exponent == sp.S.Half:
            return Counterexample(
                inputs, question.names[claim.unknown], float(np.sign(value) * abs(value) ** 0.5), truth**0.5
            )
        return Counterexample(inputs, claim.unknown.name, value, truth)

    def _unsolved(self, unknown: sp.Symbol) -> Verdict | None:
        """An estimate that is stated, but not in terms of the data."""
        claims = [c for c in self.by_unknown[unknown] if c.weight == FIRM or len(self.work.statements) == 1]
        if not claims or (self.question.is_narrowed and unknown not in self.question.asked):
            return None
        side = claims[-1].sides[-1]
        others = [node for node in find(side.value, Opaque) if node.name not in ("argmax", "E")]
        if others or claims[-1].statement.is_supposed:
            raise Unreadable(
                f"'{others[0].name}' is not a function that derive knows"
                if others
                else "this is not stated as the answer",
                side.tree,
            )
        is_restated = holds(side.value, Curve) or any(node.name == "argmax" for node in find(side.value, Opaque))
        mistake = "restates" if is_restated else "holds-unknown"
        return Verdict("incorrect", mistake, side.line, parts={self.question.names[unknown]: False})

    def results(self) -> list[Verdict]:
        judged = {unknown: self._judged(unknown) for unknown in self.finals}
        if self.question.derivation.kind == "numeric":
            settled = [u for u, verdict in judged.items() if verdict.verdict == "correct"]
            judged |= equations.answered(self.question, self.work, settled, set(judged))
        unsolved = [self._unsolved(unknown) for unknown in self.by_unknown if unknown not in judged]
        return [*judged.values(), *filter(None, unsolved)] or self._range_only()

    def _range_only(self) -> list[Verdict]:
        """`any theta >= max(x)`"""
        work = self.work
        tests = [each.sides[0] for each in work.inequalities if not (work.statements or work.failures or work.asides)]
        held = [
            u for u in self.question.asked if any(symbols_in(test.value) & {u, self.words.hats[u]} for test in tests)
        ]
        is_range = len(tests) == 1 and is_inequality(tests[0].value) and holds(tests[0].value, Reduction)
        return [
            Verdict("incorrect", "several-answers", tests[0].line, parts={self.question.names[u]: False})
            for u in held
            if is_range
        ]

    def verdict(self, results: list[Verdict], asked: list[str]) -> Verdict:
        work, slip = self.work, next((slip for _, slip in self.slips() if slip), None)
        parts = {name: right for result in results for name, right in result.parts.items()}
        wrong = min(
            (result for result in results if result.verdict == "incorrect"), key=lambda r: r.line or 0, default=None
        )
        if not results and not slip and not work.failures and hedges.restates(work):
            return Verdict("incorrect", "restates", 1, missing=asked)
        if not results and self.question.wants_estimates and (line := hedges.denial(work.text)):
            return Verdict("incorrect", "denies-estimate", line, parts=dict.fromkeys(asked, False))
        finals = [claim.statement for claims in self.finals.values() for claim in claims]
        if not wrong and not slip and (changed := hedges.qualified(work, finals)):
            return changed
        if not wrong and not slip and (work.failures or not results and not self._stops_early()):
            return unreadable(work.text, next(iter([*work.failures, *self._unlabelled(), *work.asides[::-1]]), None))
        verdict = wrong or Verdict("correct" if results else "incorrect", None if results else "unfinished")
        if slip and (not wrong or slip.side.line < (wrong.line or 0) or slip.role == "result"):
            verdict = self._with_slip(verdict, slip, bool(results))
        missing = [name for name in asked if name not in parts]
        return replace(
            verdict, parts=parts, missing=missing, reading=lambda: read_as(self.question.derivation, work, self.claims)
        )

    def _with_slip(self, verdict: Verdict, slip: Slip, has_results: bool) -> Verdict:
        line = min(slip.side.line, verdict.line or slip.side.line)
        if slip.role == "result" and verdict.verdict == "correct":
            return Verdict("incorrect", "several-answers", line)
        mistake = "working" if verdict.verdict == "correct" else verdict.mistake if has_results else None
        finals = {unknown: as_one_formula(claims) for unknown, claims in self.finals.items()}
        is_led = follows(self.question, self.work, slip, finals)
        return replace(verdict, verdict="incorrect", mistake=mistake, line=line, role=slip.role, follows=is_led)

    def _stops_early(self) -> bool:
        """Whether there is working and surely no answer, not even one in words or one that could not be read."""
        last = self.work.statements[-1] if self._has_working() else None
        if last is None or holds(last.sides[0].value, Opaque) or ESTIMATE_WORDS & set(last.formula.trail):
            return False
        return not any((aside.token.line or 0) >= last.formula.line for aside in self.work.asides)

    def _has_working(self) -> bool:
        equations = [
            statement for statement in self.work.statements if len(statement.sides) > 1 and not statement.is_supposed
        ]
        return any(symbols_in(side.value) & self.question.moving for statement in equations for side in statement.sides)

    def _unlabelled(self) -> list[Unreadable]:
        names = ", ".join(self.question.names[unknown] for unknown in self.question.asked)
        bare = [
            statement
            for statement in self.work.statements
            if not statement.formula.is_inline and len(self.question.asked) > 1
        ]
        return [Unreadable(f"say which of {names} this is", statement.sides[0].tree) for statement in bare[-1:]]
