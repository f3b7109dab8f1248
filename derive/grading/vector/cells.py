"""Working for one group with its index dropped, which the scalar checker judges against that group's model."""

from collections.abc import Iterator
from functools import cached_property

import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.grading.marking import Marking
from derive.grading.nodes import Curve, holds
from derive.grading.question import Question
from derive.grading.reading.statements import Work, read_work
from derive.grading.reading.syntax import Unreadable
from derive.grading.vector.question import VectorKey
from derive.grading.vector.working.findings import Finding, position
from derive.grading.verdict import Slip, Verdict
from derive.inference.vector.stages import ByLevel


class Cells:
    def __init__(self, key: VectorKey, work: Work) -> None:
        self.text, self.derivations = work.text, list(_scalar_models(key))
        self.is_announced = "drop" in work.words and bool(self.derivations)

    @cached_property
    def _markings(self) -> list[Marking]:
        questions = [Question(each, None, {}) for each in self.derivations]
        return [Marking(question, read_work(self.text, question.words)) for question in questions]

    @cached_property
    def results(self) -> dict[sp.Symbol, Verdict]:
        found: dict[sp.Symbol, Verdict] = {}
        for marking in self._markings:
            try:
                found |= {sp.Symbol(name): result for result in marking.results() for name in result.parts}
            except Unreadable:
                continue
        return found

    @cached_property
    def findings(self) -> dict[int, Finding]:
        """A line is right if it is right for one of the models."""
        found: dict[int, Finding] = {}
        wrong = {result.line for result in self.results.values() if result.verdict == "incorrect"}
        for marking in self._markings:
            for statement, slip in marking.slips():
                whole, last = sp.Tuple(*(side.value for side in statement.sides)), statement.sides[-1]
                if symbols_in(whole) & marking.question.moving or holds(whole, Curve):
                    slip = slip or (Slip(last, "result") if last.line in wrong else None)
                    found[position(statement)] = found.get(position(statement)) is True or slip or True
        return found

    def settled(self, findings: dict[int, Finding]) -> dict[int, Finding]:
        """What is wrong for the whole model may be right for a group. Only if the text says so must it be."""
        if not self.derivations or not (self.is_announced or any(isinstance(each, Slip) for each in findings.values())):
            return findings
        own = {at: each for at, each in self.findings.items() if each is True or self.is_announced}
        return findings | {at: each for at, each in own.items() if findings.get(at) is not True}


def _scalar_models(key: VectorKey) -> Iterator:
    for stage in key.derivation.stages:
        if isinstance(stage, ByLevel):
            levels = zip(stage.part.levels, stage.derivations, strict=True)
            yield from (each for level, each in levels if (level.by or stage.part.rank == 2) and each.kind != "none")
