"""The whole working: state the model, split the likelihood into its parts, solve each, and classify."""

from collections.abc import Callable
from typing import Any

import sympy as sp

from derive.algebra.nodes import Entry, Product, log, symbols_in
from derive.algebra.notation import CONSTANT, Call, call, equals
from derive.algebra.terms import find, substitute
from derive.algebra.vector.nodes import Across, ArgMax, ProductAcross, entry, over, plus, times
from derive.inference.claims import Holds
from derive.inference.introduction import given_steps, ranges, unknowns_step
from derive.inference.steps import Step, step
from derive.inference.vector.counts import solve_counts
from derive.inference.vector.descent import solve_regression
from derive.inference.vector.gaussian import solve_gaussian
from derive.inference.vector.groups import solve_groups
from derive.inference.vector.proportions import solve_proportions
from derive.inference.vector.softmax import solve_softmax
from derive.inference.vector.working import Solved, VectorWorking
from derive.model.vector.parts import Counts, Gaussian, Grouped, Part, Proportions, Regression, grouping

SOLVERS: dict[type, Callable[[Any, VectorWorking], Solved]] = {
    Counts: solve_counts,
    Gaussian: solve_gaussian,
    Proportions: solve_proportions,
    Grouped: solve_groups,
}


def solve_part(part: Part, work: VectorWorking) -> Solved:
    if isinstance(part, Regression):
        return (solve_regression if part.scalar else solve_softmax)(part, work)
    return SOLVERS[type(part)](part, work)


def all_steps(parts: list[Solved], work: VectorWorking) -> list[Step]:
    steps, active = _introduction(parts, work), [each for each in parts if each.estimates or each.kind == "none"]
    if len(parts) > 1:
        steps.append(_split(parts, work))
    for at, each in enumerate(active):
        rule = "next_term" if at else "first_term"
        steps += (
            [step(rule, unknowns=[*map(sp.Symbol, each.estimates)])] if len(parts) > 1 and each.estimates else []
        ) + each.steps
    hats = {sp.Symbol(name): work.hat(name) for name in work.model.sought}
    reports = [
        Holds(equals(work.hat(name), formula.xreplace(hats)), {work.hat(name): substitute(formula, hats)})
        for name, formula in work.model.reports.items()
    ]
    if reports:
        steps.append(step("report_plug_in" if work.model.has_priors else "report_invariant", *reports))
    return steps + _classifier(work)


def _introduction(parts: list[Solved], work: VectorWorking) -> list[Step]:
    model = work.model
    laws = [each for part in parts for each in part.law]
    steps = [
        step("model"),
        *(
            [step("observations", n=work.n, i=work.i)]
            if any(getattr(p, "rank", 2) == 2 or getattr(p, "is_labels", True) for p in model.parts)
            else []
        ),
    ]
    counted = [
        step("numbered", labels=work.observed(name), size=work.sizes[name])
        for name in model.letters
        if name in work.sizes and not _is_categorical(name, work)
    ]
    steps += [*counted, *laws]
    steps += unknowns_step([*map(sp.Symbol, model.sought)], _space(work))
    known = [sp.Symbol(each.name) for each in model.inputs.values() if each.kind == "known"]
    return steps + given_steps(known, model.fixed, model.ignored)


def _is_categorical(name: str, work: VectorWorking) -> bool:
    return any(part.data == name and not isinstance(part, Grouped) for part in work.model.parts)


def _space(work: VectorWorking) -> list[sp.Basic]:
    found = []
    for part in work.model.parts:
        if isinstance(part, Regression):
            found += [*part.bounds, *(each for each in part.domain if part.eta not in symbols_in(each))]
        elif isinstance(part, Grouped):
            found += [each for each in part.scalar.conditions if symbols_in(each) <= set(part.scalar.sought)]
    return ranges(list(dict.fromkeys(found)))


def _factor(part: Part, work: VectorWorking, given: dict[str, sp.Expr], indices: tuple[sp.Symbol, ...]) -> sp.Expr:
    """p(x[i] | c[i]), or the product of p(x[i, j] | c[i]) over the columns."""
    is_by_column = getattr(part, "rank", 1) == 2 and getattr(part, "is_labels", True)
    variable = given.get(part.data) or entry(sp.Symbol(part.data), *indices, *([work.j] if is_by_column else []))
    causes = [given.get(name) or entry(sp.Symbol(name), *indices) for name in grouping(part)]
    causes += [entry(term.source, *indices) for term in getattr(part, "terms", ()) if term.kind == "matrix"]
    return over(
        ProductAcross, call("p", variable, given=tuple(causes)), *([work.columns(part.data)] if is_by_column else ())
    )


def _split(parts: list[Solved], work: VectorWorking) -> Step:
    unknowns = [*map(sp.Symbol, work.model.sought)]
    product = work.total(times(*(_factor(part, work, {}, (work.i,)) for part in work.model.parts)), kind=Product)
    terms = [call("ell", *map(sp.Symbol, each.estimates)) for each in parts if each.estimates]
    total = plus(*terms, *([CONSTANT] if len(terms) < len(parts) else []))
    priors = step("priors_split") if work.model.has_priors else ""
    lines = equals(call("L", *unknowns), product), equals(call("ell", *unknowns), total)
    return step("factorise", *(Holds(line, {line.args[0]: line.args[-1]}) for line in lines), priors=priors)


def _classifier(work: VectorWorking) -> list[Step]:
    model = work.model
    if not model.classes:
        return []
    name = model.classes[0]
    k, parts = model.letters[name], [part for part in model.parts if name in (part.data, *grouping(part))]
    given = {name: equals(sp.Symbol(name), k)}
    factors = [_in_words(part, work, given) for part in parts]
    logs = [_logarithm(factor) for factor in factors]
    features = [sp.Symbol(part.data) for part in parts if part.data != name]
    posterior, choice = call("p", given[name], given=tuple(features)), work.hat(name)
    is_naive = len(features) > 1 or any(isinstance(factor, ProductAcross) for factor in factors)
    # Any positive numbers may stand for the probabilities, and the first observation for the new one.
    product = times(*factors)
    stand_ins = {each: sp.Rational(1, at + 2) for at, each in enumerate(find(product, Call))}
    stand_ins |= {
        each: Entry(each.base, sp.S.One, *each.indices) for each in find(product, Entry) if each.base in features
    }
    rule = Holds(equals(choice, ArgMax(posterior, k), ArgMax(product, k)), {choice: product, posterior: product})
    in_logs = Holds(equals(choice, ArgMax(plus(*logs), k)), {**stand_ins, choice: log(substitute(product, stand_ins))})
    steps = [
        step(
            "decision_rule",
            rule,
            features=features,
            naive=step("naive") if is_naive else "",
        ),
        step("in_log_space", in_logs),
    ]
    for part in (part for part in parts if part.data != name):
        if isinstance(part, Counts) and part.parameter.sought:
            zero = equals(
                entry(work.hat(part.parameter.name), *work.in_cell(part.parameter, work.index("v", "u")).indices), 0
            )
            cure = "smoothing_cures" if part.prior is not None else "smoothing_would_cure"
            return [*steps, step("fatal_zero", zero=zero, k=k, cure=step(cure))]
        if isinstance(part, Gaussian) and part.mean.by and len(features) == 1:
            return [
                *steps,
                step("quadratic_boundary" if part.covariance.by else "linear_boundary", x=sp.Symbol(part.data)),
            ]
    return steps


def _in_words(part: Part, work: VectorWorking, given: dict[str, sp.Expr]) -> sp.Expr:
    """The factor for one new observation. For counts, that is one power for each category."""
    if isinstance(part, Counts) and not part.is_labels and len(part.parameter.by) == 1:
        v = work.index("v", "u")
        chance = entry(
            work.hat(part.parameter.name) if part.parameter.sought else sp.Symbol(part.parameter.name),
            *work.in_cell(part.parameter, v).indices,
        )
        return ProductAcross(chance ** entry(sp.Symbol(part.data), v), v, work.sizes[part.data])
    return _factor(part, work, given, ())


def _logarithm(factor: sp.Expr) -> sp.Expr:
    if isinstance(factor, ProductAcross):
        return Across(_logarithm(factor.body), *factor.args[1:])
    return times(factor.exp, log(factor.base)) if factor.is_Pow else log(factor)
