"""The lines of a worked answer about vectors, each judged against the model and not against the line before."""

from collections.abc import Collection, Iterator

from derive.grading.reading.passages import SOFT
from derive.grading.reading.statements import Statement
from derive.grading.vector.claims import claims_in
from derive.grading.vector.scope import Scope
from derive.grading.vector.working import derivatives, equations, kinks, objectives, updates
from derive.grading.vector.working.answers import Answers
from derive.grading.vector.working.balances import Balances
from derive.grading.vector.working.curves import Curves
from derive.grading.vector.working.findings import Finding, Line, has_a_meaning, position
from derive.grading.vector.working.multipliers import Multipliers
from derive.grading.verdict import Slip


class Working:
    """`results` are the statements that give the estimates, which are judged apart."""

    def __init__(self, scope: Scope, results: Collection[Statement], has_numbers: bool) -> None:
        self.scope, self.has_numbers, self.results = scope, has_numbers, {position(each) for each in results}
        self.multipliers = Multipliers(scope)
        self.curves, self.balances = Curves(scope, self.multipliers), Balances(scope, self.multipliers)
        self.answers = Answers(self.balances)
        self.findings = {position(line.statement): self._finding(line) for line in self._lines()}

    def _lines(self) -> Iterator[Line]:
        scope, work, last, was_inline = self.scope, self.scope.work, -1, False
        sentence, claims = set[str](), {position(claim.statement) for claim in claims_in(scope)}
        for statement in sorted([*work.statements, *work.inequalities], key=position):
            words, at = {word for word in statement.formula.lead if word.isalpha()} - SOFT, position(statement)
            lead = [word for word in statement.formula.lead if word != "end"]
            goes_on = was_inline and "stop" not in lead and lead[:1] != ["\n"]
            sentence = (sentence if goes_on or not words - {"so"} else set()) | set(statement.formula.words)
            self.curves.prose |= words
            self.curves.is_lost |= any(last < (each.token.start_pos or 0) < at for each in work.failures)
            last, was_inline, names = at, statement.formula.is_inline, self.multipliers.names
            sides = [side for side in statement.sides if has_a_meaning(scope, side, names, self.has_numbers)]
            is_late = scope.key.derivation.kind == "closed" and at > max(self.results, default=at)
            is_late &= at not in claims  # another value for the estimate is no mere remark
            if at not in self.results:
                yield Line(scope, statement, sides, sentence, is_late)

    def _finding(self, line: Line) -> Finding:
        findings = list(self._findings(line))
        return next((each for each in findings if isinstance(each, Slip)), True if any(findings) else None)

    def _findings(self, line: Line) -> Iterator[Finding]:
        statement = line.statement
        if kinks.is_condition(self.balances, line):
            yield from kinks.findings(self.answers, line)
        elif statement.is_supposed or statement.is_interval or statement.is_law or statement.condition is not None:
            return
        elif updates.is_update(line):
            yield from updates.findings(self.balances, line)
        elif rate := derivatives.head_of(line):
            yield from derivatives.findings(self.curves, self.answers, line, rate)
        else:
            head = objectives.head_of(self.curves, line)
            yield from objectives.findings(self.curves, line, head) if head is not None else ()
            yield from equations.findings(self.answers, line, is_labelled=head is not None)
