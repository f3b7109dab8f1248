"""Working for one group with its index dropped, which is marked as an answer about that group's own model."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.grading.lines.line import Finding, position
from derive.grading.scope import Scope
from derive.grading.verdict import Slip, Verdict

if TYPE_CHECKING:
    from derive.grading.marking import Marking


class OneGroup:
    def __init__(self, scope: Scope, marking_for: Callable[[Any], "Marking"]) -> None:
        self.derivations, self.marking_for = scope.key.groups, marking_for
        self.is_announced = bool(self.derivations) and "drop" in scope.work.words

    @cached_property
    def _markings(self) -> list["Marking"]:
        return [self.marking_for(each) for each in self.derivations]

    @cached_property
    def results(self) -> dict[sp.Symbol, Verdict]:
        return {
            sp.Symbol(marking.key.names[unknown]): verdict
            for marking in self._markings
            for unknown, verdict in marking.estimates.items()
            if verdict.verdict != "unreadable"
        }

    @cached_property
    def findings(self) -> dict[int, Finding]:
        """A line is right if it is right for one of the models."""
        found: dict[int, Finding] = {}
        wrong = {result.line for result in self.results.values() if result.verdict == "incorrect"}
        for marking in self._markings:
            for statement in marking.work.statements:
                at, last = position(statement), statement.sides[-1]
                if any(marking.scope.estimated_in(side.value) for side in statement.sides):
                    finding = marking.findings.get(at)
                    if not isinstance(finding, Slip):
                        finding = Slip(last, "result") if last.line in wrong else True
                    found[at] = found.get(at) is True or finding
        return found

    def settled(self, findings: dict[int, Finding]) -> dict[int, Finding]:
        """What is wrong for the whole model may be right for a group. Only if the text says so must it be."""
        if not self.derivations or not (self.is_announced or any(isinstance(each, Slip) for each in findings.values())):
            return findings
        own = {at: each for at, each in self.findings.items() if each is True or self.is_announced}
        return findings | {at: each for at, each in own.items() if findings.get(at) is not True}
