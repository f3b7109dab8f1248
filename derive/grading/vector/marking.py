"""The verdict on an answer about vectors. Its results and its working are judged apart."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import sympy as sp

from derive.algebra.terms import find
from derive.algebra.vector.shapes import NoValue
from derive.errors import DeriveError
from derive.grading import hedges
from derive.grading.nodes import Opaque
from derive.grading.question import asked, kept
from derive.grading.reading.statements import Work, read_work
from derive.grading.reading.syntax import Unreadable
from derive.grading.showing import read_as
from derive.grading.vector.cells import Cells
from derive.grading.vector.nodes import Slope
from derive.grading.vector.question import VectorKey
from derive.grading.vector.reading.definitions import VectorDefinitions
from derive.grading.vector.reading.vocabulary import conventions
from derive.grading.vector.results import Results
from derive.grading.vector.scope import Budget, Scope, TooMuchWork
from derive.grading.vector.working.findings import Finding, position
from derive.grading.vector.working.follows import follows
from derive.grading.vector.working.lines import Working
from derive.grading.vector.working.moves import factor_of
from derive.grading.verdict import Slip, Verdict, unreadable

if TYPE_CHECKING:
    from derive.vector_derivation import VectorDerivation

CONVENTIONAL = re.compile(r"(eta|mu|lambda|Lambda|p|S|N|M|T|alpha_0)(_\w)?|\w+_bar")  # other letters may mean anything


def check_vectors(derivation: "VectorDerivation", text: str, ask: Any, inputs: Mapping[str, Any]) -> Verdict:
    """Where the prose may have given X another meaning, the reading that goes furthest counts."""
    key: VectorKey = kept(derivation, VectorKey)
    topics, wanted = asked(ask, list(derivation.model.sought))
    if topics or derivation.kind == "none":
        raise DeriveError("for a model with vectors or groups, derive checks only estimates that exist")
    unknowns = [unknown for unknown in key.hats if unknown.name in wanted or not wanted]
    data = {name: each for name, each in inputs.items() if name != "labels"}
    has_data = any(derivation.inputs.get(name) != "known" for name in data)
    given = derivation.function(inputs.get("labels"))(**data) if has_data else None
    verdicts, budget = [], Budget()
    for words in conventions(key.words, text):
        verdicts.append(VectorMarking(key, read_work(text, words, VectorDefinitions), unknowns, given).verdict(budget))
        if verdicts[-1].verdict == "correct":
            return verdicts[-1]
    return max(verdicts, key=lambda each: (each.verdict == "incorrect" and each.mistake != "shape", each.line or 0))


class VectorMarking:
    """`given` holds the estimates for the exercise's own data."""

    def __init__(self, key: VectorKey, work: Work, asked: list[sp.Symbol], given: Mapping[str, Any] | None) -> None:
        self.key, self.derivation, self.work, self.asked, self.given = key, key.derivation, work, asked, given
        self.cells = Cells(key, work)

    def verdict(self, budget: Budget) -> Verdict:
        self.budget = budget
        try:
            verdict = self._verdict({})
            verdict = self._blaming_a_definition(verdict) if verdict.verdict == "incorrect" else verdict
        except TooMuchWork:
            return Verdict("unreadable", line=1, problem="The formulas are too long to work out.")
        return replace(verdict, reading=lambda: read_as(self.derivation, self.work, {}))

    def _scope(self, meanings: Mapping[sp.Symbol, sp.Expr]) -> Scope:
        scope = Scope(self.key, self.work, self.budget)
        scope.definitions |= meanings
        return scope

    def _verdict(self, meanings: Mapping[sp.Symbol, sp.Expr]) -> Verdict:
        """`meanings` replace some of the student's definitions."""
        stated, work = Results(self._scope(meanings), self.asked, self.given), self.work
        working = Working(self._scope(meanings), stated.statements, self.given is not None)
        results, findings = self._results(stated, working), self.cells.settled(working.findings)
        slip = next((each for _, each in sorted(findings.items()) if isinstance(each, Slip)), None)
        wrongs = [each for each in results.values() if each.verdict == "incorrect"]
        wrong, unjudged = (
            min(wrongs, key=lambda each: each.line or 0, default=None),
            self._unjudged(findings, working.scope),
        )
        if not results and (line := hedges.denial(work.text)):
            return Verdict("incorrect", "denies-estimate", line, parts={each.name: False for each in self.asked})
        changed = None if wrong or slip else hedges.qualified(work, stated.statements)
        if doubt := changed or self._doubt(results, wrong, slip, unjudged):
            return doubt
        verdict = wrong or Verdict("correct")
        if slip and (not wrong or slip.side.line < (wrong.line or 0)):
            is_led = follows(working, slip, stated.values()) if wrong else False if results else None
            mistake = wrong.mistake if wrong else "working" if results else None
            verdict = Verdict(
                "incorrect", mistake, slip.side.line, verdict.counterexample, role=slip.role, follows=is_led
            )
        elif not results:
            verdict = Verdict("incorrect", "restates", 1)
        parts = {unknown.name: result.verdict == "correct" for unknown, result in results.items()}
        missing = [unknown.name for unknown in self.asked if unknown not in results or results[unknown].missing]
        return replace(verdict, parts=parts, missing=missing, unjudged=unjudged)

    def _doubt(
        self, results: Mapping[sp.Symbol, Verdict], wrong: Verdict | None, slip: Slip | None, unjudged: list[int]
    ) -> Verdict | None:
        """The text is left to a person if what was not understood may hold an answer."""
        work, later = self.work, [line for line in unjudged if wrong and line > (wrong.line or 0)]
        if lost := [each for each in results.values() if each.verdict == "unreadable"]:
            return lost[0]
        if wrong and wrong.mistake == "restates" and later and not slip:
            return Verdict("unreadable", line=later[0], problem=f"Line {later[0]} has no sure meaning.")
        is_partial = len(results) < len(self.asked) or any(each.missing for each in results.values())
        failures = [each for each in work.failures if is_partial or each.is_of_result and not self._is_settled(each)]
        if wrong or slip or not failures and (results or self._only_restates()):
            return None
        failures.sort(key=lambda each: not each.is_of_result)
        return unreadable(work.text, next(iter([*failures, *work.asides * (len(work.statements) < 4)]), None))

    def _results(self, stated: Results, working: Working) -> dict[sp.Symbol, Verdict]:
        """Where there is no closed form, an equation is the answer, and it may be written for one group."""
        results = dict(stated.verdicts)
        for unknown, found in working.answers.found.items():
            if unknown in self.asked and (
                unknown not in results or results[unknown].mistake in ("holds-unknown", "restates")
            ):
                results[unknown] = Verdict("correct") if found is True else Verdict("incorrect", line=found.side.line)
        if self.derivation.kind == "numeric" and self.cells.is_announced:
            results |= {u: each for u, each in self.cells.results.items() if u in self.asked and not stated.is_firm(u)}
        return results

    def _only_restates(self) -> bool:
        """The only equation says that the gradient is zero."""
        chains = [[side.value for side in each.sides] for each in self.work.statements if len(each.sides) > 1]
        return (
            hedges.restates(self.work) or len(chains) == 1 and chains[0][1:] == [0] and isinstance(chains[0][0], Slope)
        )

    def _is_settled(self, failure: Unreadable) -> bool:
        """By a later box, or as a line about one group."""
        boxed = [each.formula.line for each in self.work.statements if "box" in each.formula.lead]
        is_of_a_group = self.cells.is_announced and self.cells.findings.get(failure.token.start_pos or 0) is True
        return is_of_a_group or any(line > (failure.token.line or 0) for line in boxed)

    def _unjudged(self, findings: Mapping[int, Finding], scope: Scope) -> list[int]:
        """The displayed equations about the unknowns that were not read, or had no sure meaning."""
        lines = [
            each.formula.line
            for each in self.work.statements
            if findings.get(position(each), True) is None
            and not (each.formula.is_inline or each.is_definition or len(each.sides) < 2)
            and any(scope.unknowns_in(side.value) for side in each.sides[1:] if _is_formula(side.value))
        ]
        judged = {self.work.text.count("\n", 0, at) + 1 for at, each in findings.items() if each is not None}
        return sorted({*lines, *(failure.token.line or 1 for failure in self.work.failures)} - judged)

    def _blaming_a_definition(self, verdict: Verdict) -> Verdict:
        """A name that the notes have too is the error, if with their meaning the wrong line is right."""
        scope = self._scope({})
        for name, array in scope.arrays.items():
            line, twin = array.line, sp.Symbol(name.name)
            if line != verdict.line and CONVENTIONAL.fullmatch(name.name) and self._differs(scope, name, twin):
                other = self._verdict({name: self.key.definitions.get(twin, twin)})
                is_later = other.verdict == "incorrect" and (other.line or 0) > max(line, verdict.line or 0)
                if (other.verdict == "correct" or is_later) and set(other.unjudged) <= set(verdict.unjudged):
                    is_led = None if is_later else verdict.mistake != "working"
                    return replace(verdict, line=line, role="definition", follows=is_led)
        return verdict

    def _differs(self, scope: Scope, name: sp.Symbol, twin: sp.Symbol) -> bool:
        """A multiple of a matrix, such as S/n, is as good a thing to name."""
        with suppress(NoValue):
            random = {unknown: self.key.examples[0].values[unknown.name] for unknown in self.key.hats}
            own, usual = scope.of(name, random), scope.of(twin, random)
            is_multiple = own.size > 1 and factor_of(own, usual) > 0
            return own.shape == usual.shape and not np.allclose(own, usual) and not is_multiple
        return False


def _is_formula(value: sp.Expr) -> bool:
    """As against a product of densities that only have names."""
    return all(
        isinstance(node, Slope) or any(node in find(rate, Opaque) for rate in find(value, Slope))
        for node in find(value, Opaque)
    )
