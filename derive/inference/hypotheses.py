"""The table of prior, likelihood and posterior over a finite set of hypotheses."""

import sympy as sp

from derive.algebra.nodes import Group, Indicator, all_of, symbols_in
from derive.algebra.notation import DATA, call, chain, equals
from derive.algebra.terms import substitute
from derive.inference.claims import Holds, Quantity
from derive.inference.objective import Objective, has_table
from derive.inference.points import At
from derive.inference.steps import Step, step


def hypothesis_table(objective: Objective) -> list[Step]:
    model = objective.problem.work.model
    if not has_table(model):
        return []
    unknown, values = model.sought[0], model.choices[model.sought[0]]
    edges = objective.support.edges
    likelihood = objective.likelihood * (Indicator(all_of(*edges)) if edges else 1)
    likelihoods = [_cell(likelihood, unknown, value) for value in values]
    if not model.priors:
        return [step("likelihood_table", table=[[unknown, call("L", unknown)], *zip(values, likelihoods, strict=True)])]
    priors = [_cell(sp.Mul(*(law.density for law in model.priors)), unknown, value) for value in values]
    pairs = list(zip(priors, likelihoods, strict=True))
    joint = [Group(p.line) * Group(q.line) if q.line.is_number else p.line * q.line for p, q in pairs]
    products = [p.meaning * q.meaning for p, q in pairs]
    evidence, total = call("p", DATA), sp.Add(*products)
    posteriors = [
        Quantity(Group(part) / evidence, {evidence: total}, meaning=product / total)
        for part, product in zip(joint, products, strict=True)
    ]
    heads = [unknown, call("p", unknown), call("L", unknown), call("p", unknown, given=(DATA,))]
    return [
        step("posterior_table", table=[heads, *zip(values, priors, likelihoods, posteriors, strict=True)]),
        step("evidence_sum", Holds(equals(evidence, sp.Add(*map(Group, joint))), {evidence: total})),
        *_one_event(objective, joint, posteriors[-1].meaning),
        step("equal_priors" if len({prior.line for prior in priors}) == 1 else "unequal_priors"),
    ]


def _cell(formula: sp.Expr, unknown: sp.Symbol, value: sp.Expr) -> Quantity:
    return Quantity(substitute(formula, {unknown: value}), meaning=At(formula, unknown, value))


def _one_event(objective: Objective, joint: list[sp.Expr], posterior: sp.Expr) -> list[Step]:
    """With one event that happens or not, Bayes' theorem in numbers for the second hypothesis, at both outcomes."""
    model = objective.problem.work.model
    event, unknown = next(iter(model.singles), None), model.sought[0]
    if (
        event is None
        or len(joint) != 2
        or symbols_in(sp.Tuple(*joint)) != {event}
        or not model.facts.nonnegative(1 - event)
    ):
        return []
    claims = []
    for outcome in (sp.S.One, sp.S.Zero):
        parts = [substitute(part, {event: outcome}) for part in joint]
        if all(part.is_Rational for part in parts) and sum(parts) != 0:
            label = call("p", equals(unknown, model.choices[unknown][1]), given=(equals(event, outcome),))
            worked = Group(parts[1]) / Group(Group(parts[1]) + Group(parts[0]))
            line = chain(label, "=", worked, "approx", sp.Float(parts[1] / sum(parts)))
            claims.append(Holds(line, {label: At(posterior, event, outcome)}))
    return [step("bayes_theorem", *claims)] if claims else []
