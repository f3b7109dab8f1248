"""Likelihood, log-likelihood and log-posterior: from a model to the problem of maximising."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.logs import cancel_gammas, logarithm
from derive.algebra.nodes import Entry, Group, Indicator, Product, Total, all_of, log
from derive.algebra.notation import CONSTANT, DATA, call, equals
from derive.algebra.sums import cases_as_indicators, resum, total
from derive.algebra.terms import ONE, depends, factors, find, gather, gather_logs, terms, ungroup
from derive.inference.naming import count_outcomes
from derive.inference.problem import Problem
from derive.inference.steps import Step, step
from derive.inference.support import Support, support_of
from derive.inference.working import Working
from derive.model.distributions import Distribution


@dataclass(frozen=True)
class Objective:
    likelihood: sp.Expr
    log_likelihood: sp.Expr
    log_prior: sp.Expr
    log_densities: tuple[sp.Expr, ...]  # of one observation from each sample
    support: Support
    problem: Problem
    steps: list[Step]


def build_objective(work: Working) -> Objective:
    model = work.model
    counts = count_outcomes(work)
    support = support_of(work)
    log_densities = tuple(log_density(law.density, work) for law in model.observations)
    typed = resum(model.likelihood or ONE, work.names, model.sought)
    product = sp.Mul(typed, *(_over_sample(Product, law.density, law, work) for law in model.observations))
    sums = sp.Add(
        log_density(typed, work),
        *(_over_sample(Total, term, law, work) for law, term in zip(model.observations, log_densities, strict=True)),
    )
    summed = [_summed(term, law, work) for law, term in zip(model.observations, log_densities, strict=True)]
    log_likelihood = gather_logs(sp.Add(log_density(typed, work), *summed), model.sought)
    likelihood = collected(log_likelihood, work) if product.has(Product) else product
    work.judge.logarithm(product, log_likelihood, "the log-likelihood")
    work.judge.equal(sums, log_likelihood, "the sum of the log-densities")
    if likelihood is not None:
        work.judge.logarithm(likelihood, log_likelihood, "the likelihood")

    label, inside = call("ell", *model.sought), Indicator(all_of(*support.edges)) if support.edges else ONE
    rule = (
        "typed_likelihood"
        if not model.observations
        else "likelihood"
        if product.has(Product) or product.is_Mul and len(model.observations) > 1
        else "one_observation"
    )
    sides = [product] if likelihood is None else [product, likelihood]
    steps = [
        step(
            rule,
            equals(call("L", *model.sought), *(sides[-1:] if support.edges else sides)[:-1], sides[-1] * inside),
            counts=counts,
            support=support.steps,
        ),
        step("take_logs_inside" if support.edges else "take_logs", equals(label, log_likelihood)),
    ]
    objective, log_prior = log_likelihood, sp.Add(*(log_density(law.density, work) for law in model.priors))
    if model.priors:
        work.judge.logarithm(sp.Mul(*(law.density for law in model.priors)), log_prior, "the log-prior")
        objective = gather_logs(_moving(log_likelihood + log_prior, work), model.sought)
        work.judge.equal(objective, _moving(log_likelihood + log_prior, work), "the log-posterior")
        posterior = log(call("p", *model.sought, given=(DATA,)))
        line = equals(posterior, label + _moving(log_prior, work) + CONSTANT, objective + CONSTANT)
        bayes = equals(posterior.args[0], call("L", *model.sought) * call("p", *model.sought) / call("p", DATA))
        steps.append(step("add_log_prior", line, bayes=bayes, evidence=call("p", DATA), unknowns=model.sought))
        label = posterior
    problem = Problem(work, objective, label, model.sought, support.constraints, support.known)
    return Objective(sides[-1], log_likelihood, log_prior, log_densities, support, problem, steps)


def log_density(density: sp.Expr, work: Working) -> sp.Expr:
    sought = work.model.sought
    return gather_logs(cases_as_indicators(cancel_gammas(logarithm(density, work.facts, sought)), sought), sought)


def _moving(expr: sp.Expr, work: Working) -> sp.Expr:
    return sp.Add(*(term for term in terms(expr) if depends(term, work.model.sought)))


def _over_sample(kind: type, body: sp.Expr, law: Distribution, work: Working) -> sp.Expr:
    if not isinstance(law.variable, Entry):
        return body
    return kind(body, law.variable.indices[0], work.model.sizes[law.variable.indices[0]])


def _summed(body: sp.Expr, law: Distribution, work: Working) -> sp.Expr:
    node = _over_sample(Total, body, law, work)
    return total(*node.args, work.names, work.model.sought) if node is not body else body


def collected(log_likelihood: sp.Expr, work: Working) -> sp.Expr | None:
    """The product with its powers collected, read off from its logarithm. None where nothing collects."""
    bases: dict[sp.Expr, sp.Expr] = {}
    exponent = sp.S.Zero
    for term in terms(log_likelihood):
        found = [(factor, base) for factor in factors(term) if (base := _antilog(factor)) is not None]
        if len(found) != 1:
            if any(find(node, (sp.log, sp.loggamma), work.model.sought) for node in find(term, Total)) and not find(
                term, sp.Pow
            ):
                return None
            exponent += term
            continue
        [(factor, base)] = found
        if isinstance(base, Product) and depends(base, work.model.sought):
            return None
        power = ungroup(term / factor)
        bases[power] = bases.get(power, ONE) * base
    powers = ((Group(base) if base.is_Mul and not power.is_Number else base) ** power for power, base in bases.items())
    return sp.Mul(*powers, sp.exp(gather(exponent, work.model.sought), evaluate=exponent == 0))


def _antilog(factor: sp.Expr) -> sp.Expr | None:
    if isinstance(factor, Total):
        inner = _antilog(factor.body)
        return None if inner is None else Product(inner, *factor.args[1:])
    if isinstance(factor, sp.loggamma):
        return sp.gamma(factor.args[0], evaluate=False)
    return factor.args[0] if isinstance(factor, sp.log) else None
