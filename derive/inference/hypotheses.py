"""The table of prior, likelihood and posterior over a finite set of hypotheses."""

import sympy as sp

from derive.algebra.nodes import Group, Indicator, all_of, symbols_in
from derive.algebra.notation import DATA, call, chain, equals
from derive.algebra.terms import substitute
from derive.inference.objective import Objective, has_table
from derive.inference.steps import Step, step


def hypothesis_table(objective: Objective) -> list[Step]:
    model = objective.problem.work.model
    if not has_table(model):
        return []
    unknown, values = model.sought[0], model.choices[model.sought[0]]
    edges = objective.support.edges
    likelihood = objective.likelihood * (Indicator(all_of(*edges)) if edges else 1)
    likelihoods = [substitute(likelihood, {unknown: value}) for value in values]
    if not model.priors:
        return [step("likelihood_table", table=[[unknown, call("L", unknown)], *zip(values, likelihoods, strict=True)])]
    priors = [substitute(sp.Mul(*(law.density for law in model.priors)), {unknown: value}) for value in values]
    joint = [
        Group(prior) * Group(chance) if chance.is_number else prior * chance
        for prior, chance in zip(priors, likelihoods, strict=True)
    ]
    evidence = call("p", DATA)
    heads = [unknown, call("p", unknown), call("L", unknown), call("p", unknown, given=(DATA,))]
    rows = zip(values, priors, likelihoods, (Group(part) / evidence for part in joint), strict=True)
    steps = [
        step("posterior_table", table=[heads, *rows]),
        step("evidence_sum", equals(evidence, sp.Add(*map(Group, joint)))),
    ]
    steps += _one_event(objective, joint)
    return [*steps, step("equal_priors" if len(set(priors)) == 1 else "unequal_priors")]


def _one_event(objective: Objective, joint: list[sp.Expr]) -> list[Step]:
    """With one event that happens or not, Bayes' theorem in numbers for both outcomes."""
    model = objective.problem.work.model
    event, unknown = next(iter(model.singles), None), model.sought[0]
    if (
        event is None
        or len(joint) != 2
        or symbols_in(sp.Tuple(*joint)) != {event}
        or not model.facts.nonnegative(1 - event)
    ):
        return []
    lines = []
    for outcome in (sp.S.One, sp.S.Zero):
        parts = [substitute(part, {event: outcome}) for part in joint]
        if all(part.is_Rational for part in parts) and sum(parts) != 0:
            label = call("p", equals(unknown, model.choices[unknown][1]), given=(equals(event, outcome),))
            worked = Group(parts[1]) / Group(Group(parts[1]) + Group(parts[0]))
            lines.append(chain(label, "=", worked, "approx", sp.Float(parts[1] / sum(parts))))
    return [step("bayes_theorem", *lines)] * bool(lines)
