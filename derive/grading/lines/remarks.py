"""Lines beside the derivation itself: the posterior by its family, the information, the bias and the variance."""

from functools import partial

import sympy as sp

from derive.algebra.terms import find, substitute
from derive.grading.laws import density_of, is_family
from derive.grading.lines.line import Finding, WorkedLine
from derive.grading.nodes import Opaque, as_product, remark
from derive.grading.verdict import Slip


def findings(line: WorkedLine) -> list[Finding] | None:
    first, last = line.statement.sides[0].value, line.statement.sides[-1]
    if is_family(last.value) or line.statement.is_law:
        return [line.judged(last, "posterior", partial(_is_posterior, line, last.value))]
    if not (labels := [node for node in find(first, Opaque) if type(node) is Opaque]):
        return None
    if all(node in line.key.remarks for node in labels):
        return _of_known(line)
    return None if line.key.allowances.asides else []  # E[x] = 1/lambda = x_bar is no equation for the estimate


def _is_posterior(line: WorkedLine, law: sp.Expr) -> bool | None:
    """A family whose arguments hold the data is the posterior, in whichever parametrisation the course uses."""
    key, formula = line.key, line.statement.formula
    if not (is_family(law) and key.has_prior and len(key.sought) == 1) or line.scope.estimated_in(law):
        return None
    is_meant = "posterior" in formula.words or "|" in formula.lead[-1:] and "new" not in formula.tokens
    if not is_meant or {"predictive", "new"} & set(formula.words):
        return None
    densities = [density_of(law, key.sought[0], last) for last in (1, -1, 2)]
    truth = as_product(key.objective)
    return any(each is None or line.judge.is_identity(truth, each, "factor") is not False for each in densities)


def _of_known(line: WorkedLine) -> list[Finding]:
    """I(theta) may be that of one observation, unless the information is the question."""
    known, (head, *others) = line.key.remarks, line.statement.sides
    each = {node: known[remark("I_1", *node.args[1:])] for node in known if node.name == "I"}
    options = [known] if "fisher" in line.scope.question.topics else [known, {**known, **each}]

    def is_right(claim: sp.Expr) -> bool:
        pairs = ((substitute(head.value, meanings), substitute(claim, meanings)) for meanings in options)
        return any(line.judge.is_identity(*pair, "none") is not False for pair in pairs)

    judged = [side for side in others if all(node in known for node in find(side.value, Opaque))]
    return [is_right(side.value) or Slip(side, "remark") for side in judged]
