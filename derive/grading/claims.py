"""Which statements give an estimate, and which of those is the answer for each unknown."""

from dataclasses import dataclass, replace

import sympy as sp

from derive.algebra.nodes import Group, cases, symbols_in
from derive.grading import hedges
from derive.grading.nodes import Curve, Opaque, applied, holds, power, times
from derive.grading.reading.names import rival_hat
from derive.grading.reading.passages import SOFT
from derive.grading.reading.statements import CONDITIONAL, Side, Statement, Work
from derive.grading.reading.vocabulary import Vocabulary

ANNOUNCING = {
    "is",
    "equals",
    "by",
    ":",
    "as",
    "be",
    "get",
    "gives",
    "obtain",
    "mean",
    "are",
    "so",
    "at",
    "it's",
    "simply",
    "just",
}
ESTIMATE_WORDS = {"mle", "map", "estimate", "estimator", "answer", "result", "solution", "mode", "maximum"}
IN_PASSING = CONDITIONAL | {"at", "with", "where", "since", "as", "edge", "put", "putting", "of", "near", "set", "take"}
LISTING = ([","], [";"], [":"], ["and"])
FIRM, PLAIN, PASSING, OTHER_METHOD = 3, 2, 1, 0


@dataclass(frozen=True)
class Claim:
    """`target = side = ...`, where the target is an unknown, its root or its square."""

    unknown: sp.Symbol
    target: sp.Expr
    exponent: sp.Expr
    sides: list[Side]
    statement: Statement
    weight: int  # a hat or a box makes it FIRM
    is_alternative: bool = False  # it follows another answer with `or`

    def value_of(self, expr: sp.Expr) -> sp.Expr:
        """What a side says about the unknown itself. A negative sigma stays negative when it is squared."""
        if self.exponent in (1, -1):
            return expr if self.exponent == 1 else power(expr, self.exponent)
        return times(Group(expr), applied(sp.Abs, expr)) if self.exponent < 1 else power(expr, sp.S.Half)


def target_of(expr: sp.Expr, words: Vocabulary) -> tuple[sp.Symbol, sp.Expr, int] | None:
    base, exponent = expr.args if expr.is_Pow else (expr, sp.S.One)
    if exponent in (1, sp.S.Half, 2) or (exponent == -1 and base in words.hats.values()):
        for unknown, hat in words.hats.items():
            if weight := {hat: FIRM + 1, unknown: PLAIN + 1, rival_hat(hat): OTHER_METHOD + 1}.get(base):
                return unknown, exponent, weight - 1
    return None


def claim_of(statement: Statement, words: Vocabulary) -> Claim | None:
    sides, formula = statement.sides, statement.formula
    if len(sides) < 2 or statement.is_law or any(side.sign != "=" for side in sides):
        return None
    places = [0] if statement.is_interval or holds(sides[0].value, Curve, Opaque) else [0, len(sides) - 1]
    for at in places:
        if (found := target_of(sides[at].value, words)) and (
            at == 0 or found[2] == FIRM or (_is_plain(sides[0], words) and not formula.is_inline)
        ):
            unknown, exponent, weight = found
            weight = FIRM if weight == PLAIN and "box" in formula.lead[-2:] else weight
            in_passing = (
                formula.is_inline
                and weight == PLAIN
                and (IN_PASSING & set(formula.words[-1:]) or not symbols_in(sides[-1].value))
            )
            is_other = formula.words[-1:] == ["or"] or hedges.is_alternative(formula)
            weight = min(weight, PASSING) if in_passing or statement.is_supposed else weight
            others = [side for side in sides if side is not sides[at]]
            return Claim(unknown, sides[at].value, exponent, others, statement, weight, is_other)
    return None


def _is_plain(side: Side, words: Vocabulary) -> bool:
    return not symbols_in(side.value) & {*words.hats, *words.hats.values()}


def claims_in(work: Work, words: Vocabulary, default: sp.Expr | None) -> dict[int, Claim]:
    """By the place of their statements. A formula on its own answers for `default`, if no other statement does."""
    claims: dict[int, Claim] = {}
    for at, statement in enumerate(work.statements):
        claim = claim_of(statement, words) or _announced(work.statements, at, claims.get(at - 1), words)
        claims |= {at: claim} if claim else {}
    if default is not None and not any(claim.weight >= PLAIN for claim in claims.values()):
        for at in _bare_answers(work, words):
            statement = work.statements[at]
            unknown, exponent, _ = target_of(default, words)  # type: ignore[misc]
            claims[at] = Claim(unknown, default, exponent, statement.sides, statement, PLAIN, is_alternative=True)
    return claims


def _announced(statements: list[Statement], at: int, before: Claim | None, words: Vocabulary) -> Claim | None:
    """`the MLE of theta is ...`, and the second formula of `theta = a or b` or of `a if ..., b otherwise`."""
    statement, lead = statements[at], statements[at].formula.words
    if at == 0 or statement.is_law or statement.is_supposed or holds(statement.sides[0].value, Curve, Opaque):
        return None
    if before and len(statement.sides) == 1:
        is_case = statement.condition is not None and before.statement.condition is not None
        is_listed = (
            lead in LISTING and set(statement.formula.trail) <= {"stop", *SOFT} and "\n" not in statement.formula.lead
        )
        if is_case or is_listed or hedges.is_alternative(statement.formula):
            return replace(before, sides=statement.sides, statement=statement, is_alternative=not is_case)
        is_formula = (
            len(words.unknowns) == 1 and symbols_in(statement.sides[0].value) and _is_plain(statement.sides[0], words)
        )
        if is_formula and hedges.replaces(statement.formula, words.has_prior):
            return replace(before, sides=statement.sides, statement=statement, is_alternative=False)
    last = statements[at - 1]
    found = target_of(last.sides[0].value, words) if len(last.sides) == 1 else None
    is_named = (
        found
        and (found[2] == FIRM or ESTIMATE_WORDS & set(last.formula.words))
        and "stop" not in statement.formula.lead
    )
    is_announced = lead and lead[0] in ("is", ":", "equals") and lead[-1] in ANNOUNCING
    if found and is_named and is_announced and not {"unbiased", "biased", "positive", "negative"} & set(lead):
        return Claim(found[0], last.sides[0].value, found[1], statement.sides, statement, PLAIN)
    return None


def _bare_answers(work: Work, words: Vocabulary) -> list[int]:
    """The last formula that stands as an answer, with any that are offered beside it."""
    found = [
        at for at, statement in enumerate(work.statements) if _is_bare(statement, words, len(work.statements) == 1)
    ]
    found = [at for at in found if at - 1 in found or not _is_listed(work.statements[at].formula.words)]
    formulas = {at: work.statements[at].formula for at in found}
    boxed = [at for at, formula in formulas.items() if "box" in formula.lead]
    offered = [
        at
        for at, formula in formulas.items()
        if set(formula.words) <= {"or", ",", ";", ":", "and"} or ESTIMATE_WORDS & set(formula.words)
    ]
    hedged = [
        at - 1 for at in formulas if at and "or" in formulas[at].words and len(work.statements[at - 1].sides) == 1
    ]
    offered += [at + 1 for at in hedged]
    corrected = [at for at in found[-1:] if hedges.CORRECTS.search(" ".join(formulas[at].words))]
    return boxed or corrected or sorted({*offered, *hedged}) or found[-1:]


def _is_listed(words: list[str]) -> bool:
    return words[-1:] in ([","], ["and"]) and not ESTIMATE_WORDS & set(words)


def _is_bare(statement: Statement, words: Vocabulary, is_alone: bool) -> bool:
    formula, first = statement.formula, statement.sides[0].value
    is_plain = all(_is_plain(side, words) for side in statement.sides) or (is_alone and len(statement.sides) == 1)
    is_said = not formula.words or formula.words[-1] in ANNOUNCING | {"or", ",", ";", "and"} or "box" in formula.lead
    is_said = is_said or hedges.is_alternative(formula)
    is_heading = (
        not symbols_in(first)
        and any(map(str.isalpha, formula.words))
        and not (ESTIMATE_WORDS | {"or"}) & set(formula.words)
    )
    is_other = statement.is_law or statement.is_supposed or statement.is_definition or holds(first, Curve, Opaque)
    return is_plain and is_said and not is_heading and not is_other or is_alone and first == Opaque(sp.Symbol("argmax"))


def explicit_side(claim: Claim, words: Vocabulary, plain: set[sp.Symbol]) -> Side | None:
    """The last side that can be worked out from the data. `plain` are unknowns whose estimates go without a hat."""
    side = claim.sides[-1]
    banned = {claim.unknown, words.hats[claim.unknown], *(words.hats.keys() - plain)}
    return None if symbols_in(side.value) & banned or holds(side.value, Curve, Opaque) else side


def final_claims(claims: list[Claim], words: Vocabulary, plain: set[sp.Symbol]) -> list[Claim]:
    """Of the claims about one unknown: the last of the firmest, with the alternatives or cases that go with it."""
    explicit = [claim for claim in claims if explicit_side(claim, words, plain)]
    weight = max((claim.weight for claim in explicit), default=0)
    if weight < PLAIN and any(claim.weight == FIRM for claim in claims):
        return []
    firm = [claim for claim in explicit if claim.weight == weight]
    start = len(firm) - 1
    while start > 0 and (firm[start].is_alternative or firm[start].statement.condition is not None):
        start -= 1
    return firm[max(start, 0) :]


def as_one_formula(finals: list[Claim]) -> sp.Expr:
    """Cases that the prose sets out. Where none applies, the formula without a condition does, or else the first."""
    values = [claim.value_of(claim.sides[-1].value) for claim in finals]
    tests = [claim.statement.condition for claim in finals]
    branches = [(value, test) for value, test in zip(values, tests, strict=True) if test not in (None, sp.true)]
    rest = [value for value, test in zip(values, tests, strict=True) if test in (None, sp.true)]
    return cases(*branches, ((rest or values[:1])[-1], sp.true)) if branches else values[-1]
