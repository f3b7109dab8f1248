"""Questions other than the estimate: the posterior, the Fisher information, the bias, or that there is no estimate."""

import re
from collections.abc import Iterator

import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.terms import find, substitute
from derive.errors import DeriveError
from derive.grading.claims import FIRM, claims_in
from derive.grading.judging.judge import AnswerJudge
from derive.grading.judging.key import Key
from derive.grading.laws import density_of, is_family
from derive.grading.nodes import Curve, Opaque, as_product, holds, remark
from derive.grading.reading.statements import Side, Statement, Work
from derive.grading.scope import Scope
from derive.grading.verdict import Verdict, unreadable

NONE_EXISTS = re.compile(
    r"(not|doesn't) exist|no (unique |finite |global )?(mle|map|maximum|maximi[sz]er|estimat)"
    r"|unbounded|not identifiable|without bound"
)
NO_FORMULA = re.compile(
    r"(closed.form|formula)[^.,;]*exist|exists? in closed|(not|n't) unbounded"
)  # these deny nothing
LABELS = {"fisher": ("I",), "bias": ("bias", "E")}


def no_estimate(scope: Scope) -> Verdict:
    name = " and ".join(scope.key.names[unknown] for unknown in scope.question.asked)
    work, claims = scope.work, claims_in(scope).values()
    text = " ".join(work.text.lower().split())
    if NONE_EXISTS.search(NO_FORMULA.sub("", text)):
        return Verdict("correct", parts={name: True}, reading=lambda: "there is no estimate")
    line = next((claim.sides[-1].line for claim in claims if claim.weight == FIRM or len(work.statements) == 1), None)
    return Verdict("incorrect", "no-estimate", line, parts={name: False}) if line else unreadable(work.text, None)


def parts_of(key: Key, topic: str) -> list[str]:
    """What a complete answer holds."""
    if topic == "posterior":
        return ["the posterior"]
    return list(dict.fromkeys(_name(topic, unknown) for unknown in _labels(key, topic)))


def _labels(key: Key, topic: str) -> dict[sp.Symbol, Opaque]:
    """I(theta) or bias(theta), for each unknown that has one."""
    labels = {unknown: remark(LABELS[topic][0], unknown) for unknown in key.sought}
    labels = {unknown: label for unknown, label in labels.items() if label in key.remarks}
    if not labels:
        reason = key.derivation.irregular or ""
        raise DeriveError(f"cannot ask for {topic}: derive has no closed form for it in this model. {reason}".strip())
    return labels


def topic_results(judge: AnswerJudge, topic: str) -> dict[str, Verdict]:
    work, answers = judge.scope.work, list(_posteriors(judge) if topic == "posterior" else _remarks(judge, topic))
    last = {name: (side, right) for name, side, right in answers}
    hedges = [(name, side, right) for name, side, right in answers if _is_hedged(work, side) and not right]
    last |= {name: (side, right) for name, side, right in hedges}
    return {
        name: Verdict("correct") if right else Verdict("incorrect", line=side.line)
        for name, (side, right) in last.items()
    }


def _is_hedged(work: Work, side: Side) -> bool:
    pairs = zip(work.statements, work.statements[1:], strict=False)
    return any(side in first.sides and "or" in second.formula.words for first, second in pairs)


def _stands_alone(statement: Statement) -> bool:
    is_said = not statement.formula.is_inline or statement.formula.words[-1] in ("is", ":", "equals", "or", "a", "the")
    return is_said and not statement.is_definition and not holds(statement.sides[0].value, Curve)


def _posteriors(judge: AnswerJudge) -> Iterator[tuple[str, Side, bool]]:
    key, work, question = judge.key, judge.scope.work, judge.scope.question
    if not key.has_prior:
        raise DeriveError("there is no posterior to ask for: the model has no prior, or it is ignored")
    truth, unknowns = as_product(key.objective), key.sought
    for statement in work.statements:
        head, side = statement.sides[0].value, statement.sides[-1]
        is_labelled = isinstance(head, Curve) and head.name == "posterior" and len(statement.sides) > 1
        is_prior = "prior" in statement.formula.words[-4:] and "posterior" not in statement.formula.words[-4:]
        if is_family(side.value) and not is_prior:
            if not symbols_in(side.value) & set(unknowns):
                density = density_of(side.value, unknowns[0])
                yield "the posterior", side, density is not None and judge.matches(truth, density, "factor")
        elif (
            is_labelled or len(work.statements) == len(statement.sides) == 1 and not question.wants_estimates
        ) and not holds(side.value, Opaque):
            yield "the posterior", side, judge.matches(truth, side.value, "factor")


def _remarks(judge: AnswerJudge, topic: str) -> Iterator[tuple[str, Side, bool]]:
    hats, known, plain = judge.key.hats, judge.key.remarks, _labels(judge.key, topic)
    for statement in judge.scope.work.statements:
        head, side = statement.sides[0].value, statement.sides[-1]
        labels = [node for node in find(head, Opaque) if node in known and node.name in LABELS[topic]]
        if isinstance(side.value, Opaque) and side.value.name == "matrix" and topic == "fisher":
            is_right = _is_information(judge, side.value.args[1:])
            yield from ((_name(topic, unknown), side, is_right) for unknown in plain)
        elif holds(side.value, Opaque) or symbols_in(side.value) & set(hats.values()):
            continue
        elif labels and (labels[0].name != "E" or head != labels[0]):
            unknown = next(u for u, hat in hats.items() if symbols_in(labels[0]) & {u, hat})
            if unknown in plain:
                yield _name(topic, unknown), side, judge.matches(substitute(head, known), side.value, "none")
        elif len(plain) == 1 and (
            _stands_alone(statement) and len(statement.sides) == 1 or _is_named(statement, topic)
        ):
            [(unknown, label)] = plain.items()
            forms = [label, remark("I", sp.sqrt(unknown))] if topic == "fisher" else [label]
            is_right = any(judge.matches(known[form], side.value, "none") for form in forms if form in known)
            yield _name(topic, unknown), side, is_right


def _is_named(statement: Statement, topic: str) -> bool:
    return statement.formula.tokens[0].lower() in (
        ("i", "i_n", "information", "fisher") if topic == "fisher" else ("bias", "b")
    )


def _name(topic: str, unknown: sp.Symbol) -> str:
    return f"the {'information on' if topic == 'fisher' else 'bias of'} {unknown.name}"


def _is_information(judge: AnswerJudge, entries: tuple[sp.Expr, ...]) -> bool:
    """In the quantities of the derivation, such as sigma^2, or in the symbols themselves."""
    return any(
        all(judge.matches(truth, entry, "none") for truth, entry in zip(form, entries, strict=True))
        for form in judge.key.information
        if len(form) == len(entries)
    )
