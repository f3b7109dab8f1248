"""What the prior does to the estimate, and the limit in which MAP becomes MLE."""

from dataclasses import replace

import numpy as np
import sympy as sp

from derive.algebra.inverses import limit
from derive.algebra.nodes import Entry
from derive.algebra.notation import chain
from derive.algebra.rational import factored
from derive.algebra.terms import ZERO, depends, is_negated, split, substitute, terms, ungroup
from derive.inference.judge import agree
from derive.inference.naming import with_means
from derive.inference.objective import Objective
from derive.inference.problem import score_of
from derive.inference.solution import Solution
from derive.inference.steps import Step, step

FLAT_VALUES = (sp.S.One, ZERO, -sp.S.One, sp.oo)


def influence_steps(objective: Objective, solution: Solution) -> list[Step]:
    model = objective.problem.work.model
    if model.is_discrete(sp.Tuple(*model.sought)):
        return []
    prior, data = (_weights(expr, model.sought) for expr in (objective.log_prior, objective.log_likelihood))
    if not prior:
        return [step("prior_is_flat")]
    steps = []
    if prior.keys() <= data.keys() and model.observations:
        signs = {part: -1 if is_negated(data[part]) else 1 for part in prior}
        pairs = [
            step("adds", amount=ungroup(sign * prior[part]), to=ungroup(sign * data[part]))
            for part, sign in signs.items()
        ]
        steps.append(step("extra_data", additions=[[pair] for pair in pairs]))
    if flat := _flattening(prior, objective):
        limits = [chain(symbol, "->", value) for symbol, value in flat.items()]
        formula = _in_the_limit(objective, solution, flat)
        steps.append(
            step("flat_limit", limits=limits)
            if formula is None
            else step("flat_limit_formula", limits=limits, formula=formula)
        )
    return steps + [step("data_outweigh")] * any(isinstance(law.variable, Entry) for law in model.observations)


def _weights(expr: sp.Expr, unknowns: tuple[sp.Symbol, ...]) -> dict[sp.Expr, sp.Expr]:
    return {part: weight for weight, part in (split(term, unknowns) for term in terms(expr)) if part != 1}


def _flattening(weights: dict[sp.Expr, sp.Expr], objective: Objective) -> dict[sp.Symbol, sp.Expr] | None:
    """Values of the prior's own constants at which every term of the log-prior vanishes."""
    work, flat = objective.problem.work, dict[sp.Symbol, sp.Expr]()
    own = [symbol for symbol in work.model.known if not depends(objective.log_likelihood, [symbol])]
    for weight in weights.values():
        options = ((symbol, value) for symbol in own if depends(weight, [symbol]) for value in FLAT_VALUES)
        found = next((pair for pair in options if ungroup(limit(weight, *pair, work.facts)) == 0), None)
        if found is None or flat.setdefault(*found) != found[1]:
            return None
    return flat


def _in_the_limit(objective: Objective, solution: Solution, flat: dict[sp.Symbol, sp.Expr]) -> sp.Expr | None:
    """The estimate in that limit, if it is seen to be a root of the likelihood's own score."""
    work, (unknown, *others) = objective.problem.work, solution.hats
    if others or not solution.smooth or solution.kind != "closed":
        return None
    formula = ungroup(
        substitute(
            solution.definitions[solution.hats[unknown]], {s: 1 / s if v == sp.oo else v for s, v in flat.items()}
        )
    )
    if endless := {symbol: ZERO for symbol, value in flat.items() if value == sp.oo}:
        formula = substitute(factored(formula, work.facts), endless)
    if formula.has(sp.nan, sp.zoo, sp.Max, sp.Min):
        return None
    score = score_of(replace(objective.problem, objective=objective.log_likelihood), unknown)
    return (
        with_means(work, formula)[0]
        if agree(work.judge.usual.of(substitute(score, {unknown: formula})), np.zeros(1), 1e-6)
        else None
    )
