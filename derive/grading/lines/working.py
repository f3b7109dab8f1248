"""The lines of a worked solution, each judged against the model and not against the line before."""

from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

import sympy as sp

from derive.algebra.terms import find
from derive.grading.judging.judge import AnswerJudge
from derive.grading.lines import derivatives, equations, estimates, kinks, objectives, remarks, updates
from derive.grading.lines.answers import Answers
from derive.grading.lines.curves import Curves
from derive.grading.lines.line import Finding, WorkedLine, position
from derive.grading.matrices import ArrayRate
from derive.grading.nodes import Opaque
from derive.grading.reading.passages import SOFT
from derive.grading.results import Results
from derive.grading.scope import Scope
from derive.grading.verdict import Slip, Verdict

Kind = Callable[[WorkedLine], list[Finding] | None]


def _unasserted(line: WorkedLine) -> list[Finding] | None:
    statement = line.statement
    is_conditional = statement.condition is not None and line.claim is None and line.key.allowances.asides
    return [] if statement.is_supposed or statement.is_interval or is_conditional else None


# Each gives its findings, or None if the line has another shape. The first that applies has the line.
KINDS: tuple[Kind, ...] = (
    kinks.findings,
    _unasserted,
    remarks.findings,
    updates.findings,
    derivatives.findings,
    objectives.findings,
    estimates.findings,
    equations.findings,
)
KINDS_OF_RESULT: tuple[Kind, ...] = (_unasserted, objectives.findings, estimates.findings)


class WorkedLines:
    def __init__(self, judge: AnswerJudge, results: Results) -> None:
        self.judge, self.scope, self.key, self.results = judge, judge.scope, judge.key, results
        self.curves, self.answers = Curves(judge), Answers(judge)

    @cached_property
    def findings(self) -> dict[int, Finding]:
        """By the place in the text at which each statement starts."""
        return {position(line.statement): self._finding(line) for line in self._lines()}

    def verdicts(self, solved: Mapping[sp.Symbol, Verdict]) -> dict[sp.Symbol, Verdict]:
        """On the unknowns that an equation answers for."""
        return self.answers.verdicts(solved) if self.findings else {}

    def _lines(self) -> Iterator[WorkedLine]:
        work, last, was_inline, sentence = self.scope.work, -1, False, set[str]()
        claims = {position(claim.statement): claim for claim in self.results.claims.values()}
        finals = [at for at, claim in claims.items() if self.results.is_final(claim)]
        for statement in sorted([*work.statements, *work.inequalities], key=position):
            words, at = {word for word in statement.formula.lead if word.isalpha()} - SOFT, position(statement)
            lead = [word for word in statement.formula.lead if word != "end"]
            goes_on = was_inline and "stop" not in lead and lead[:1] != ["\n"]
            sentence = (sentence if goes_on or not words - {"so"} else set()) | set(statement.formula.words)
            self.curves.prose |= words
            self.curves.is_lost |= any(last < (each.token.start_pos or 0) < at for each in work.failures)
            last, was_inline = at, statement.formula.is_inline
            sides = [side for side in statement.sides if self.judge.has_a_meaning(side)]
            # Another value for the estimate is no mere remark.
            is_late = self.key.kind == "closed" and at > max(finals, default=at) and at not in claims
            yield WorkedLine(
                self.judge, self.results, self.curves, self.answers, statement, sides, sentence, claims.get(at), is_late
            )

    def _finding(self, line: WorkedLine) -> Finding:
        is_result = line.claim is not None and self.results.is_final(line.claim)
        attempts = (kind(line) for kind in (KINDS_OF_RESULT if is_result else KINDS))
        findings = next(each for each in attempts if each is not None)
        if line.claim:
            estimates.note_value(self.scope, line.claim)
        return next((each for each in findings if isinstance(each, Slip)), True if is_result or any(findings) else None)


def unjudged_lines(scope: Scope, findings: Mapping[int, Finding]) -> list[int]:
    """The displayed equations about the unknowns that were not read, or had no sure meaning."""
    work = scope.work
    if not scope.key.allowances.unread_lines:
        return []
    lines = [
        each.formula.line
        for each in work.statements
        if findings.get(position(each), True) is None
        and not (each.formula.is_inline or each.is_definition)
        and any(scope.unknowns_in(side.value) for side in each.sides[1:] if _is_formula(side.value))
    ]
    judged = {work.text.count("\n", 0, at) + 1 for at, each in findings.items() if each is not None}
    failed = [each.token.line or 1 for each in work.failures if each.is_of_result or each.token.line not in judged]
    return sorted({*lines} - judged | {*failed})


def _is_formula(value: sp.Expr) -> bool:
    """As against a product of densities that only have names."""
    inside = {node for rate in find(value, ArrayRate) for node in find(rate, Opaque)}
    return inside.issuperset(find(value, Opaque))
