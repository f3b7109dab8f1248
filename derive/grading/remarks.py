"""Lines beside the derivation itself: the posterior by its family, the information, the bias and the variance."""

import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.terms import find
from derive.grading.comparison import View, is_same
from derive.grading.curves import density_of, is_family, label
from derive.grading.nodes import Curve, Opaque, holds
from derive.grading.question import Question
from derive.grading.reading.statements import Statement
from derive.grading.verdict import Slip


def slip_in_law(question: Question, statement: Statement) -> Slip | None:
    """A family whose arguments hold the data is the posterior, in whichever parametrisation the course uses."""
    side, words = statement.sides[-1], statement.formula.words
    is_posterior = is_family(side.value) and question.model.priors and len(question.model.sought) == 1
    if not is_posterior or "predictive" in words or "new" in words or symbols_in(side.value) & question.moving:
        return None
    truth = question.key.readings[label("posterior")][0]
    densities = [density_of(side.value, question.model.sought[0], last) for last in (1, -1, 2)]
    is_right = any(density is None or is_same(question, truth, density, {}, "factor", View()) for density in densities)
    is_meant = "posterior" in words or "|" in statement.formula.lead[-1:] and "new" not in statement.formula.tokens
    return Slip(side, "posterior") if is_meant and not is_right else None


def slip_in_remark(question: Question, statement: Statement) -> Slip | None:
    """I(theta) may be that of one observation, unless the information is the question."""
    known = question.key.remarks
    head, *others = statement.sides
    if not all(node in known for node in find(head.value, Opaque)):
        return None
    each = {node: known[Opaque(sp.Symbol("I_1"), *node.args[1:])] for node in known if node.name == "I"}
    for side in others:
        if all(node in known for node in find(side.value, Opaque)) and not holds(side.value, Curve):
            options = [known] if "fisher" in question.topics else [known, known | each]
            if not any(is_same(question, head.value, side.value, meanings, "none", View()) for meanings in options):
                return Slip(side, "remark")
    return None
