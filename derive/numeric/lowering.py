"""From a solution to its plan."""

from collections.abc import Mapping

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.nodes import Group, Largest, Reduction, Smallest, Total, all_of, cases, log, relation, symbols_in
from derive.algebra.terms import (
    ONE,
    ZERO,
    collect,
    depends,
    find,
    rebuild,
    slack,
    substitute,
    terms,
)
from derive.inference.search import Search
from derive.inference.solution import Solution
from derive.inference.statistics import results
from derive.model.model import Model
from derive.numeric.guards import guard_inputs, guard_need, guard_results, guard_statistics, text
from derive.numeric.plan import Iterate, Plan
from derive.numeric.scheduler import Scheduler
from derive.numeric.stable import softened, stable, with_centred_exponents

SOFTNESS = sp.Symbol("#softness")
SCALE = sp.Symbol("#scale")
MOST_CANCELLATION = 10**9


def make_plan(
    model: Model,
    solution: Solution,
    statistics: Mapping[sp.Expr, sp.Symbol] | None = None,
    known: tuple[sp.Symbol, ...] | None = None,
) -> Plan:
    """The estimator from the data; or, with `statistics` (a sum or a symbol -> its input), from those."""
    numbers = [*model.singles, *model.known] if known is None else list(known)
    given = numbers if statistics else [*model.data, *numbers]
    arrays = [] if statistics else [*(entry.base for entry in model.data), *model.sizes.values()]
    searched = [solution.hats[unknown] for unknown in solution.search.unknowns] if solution.search else []
    definitions = {name: with_centred_exponents(value, searched) for name, value in solution.definitions.items()}
    scheduler = Scheduler({**{name: name for name in (*arrays, *numbers)}, **(statistics or {})}, definitions)
    guard_inputs(scheduler, model, [*given, *(statistics or {}).values()])
    if statistics:
        guard_statistics(scheduler, model, solution, dict(statistics))
    late = [need for need in solution.needs if _reaches(need.condition, searched, definitions)]
    for need in solution.needs:
        if need not in late:
            guard_need(scheduler, need, model, solution, not statistics)
    if solution.search:
        _add_search(scheduler, model, solution.search, searched)
    for need in late:
        guard_need(scheduler, need, model, solution, not statistics)
    outputs = results(model, solution)
    guard_results(scheduler, outputs)
    return scheduler.plan(outputs)


def _reaches(expr: sp.Basic, symbols: list[sp.Symbol], definitions: Mapping[sp.Symbol, sp.Expr]) -> bool:
    return any(
        name in symbols or (name in definitions and _reaches(definitions[name], symbols, definitions))
        for name in symbols_in(expr)
    )


def _add_search(scheduler: Scheduler, model: Model, search: Search, hats: list[sp.Symbol]) -> None:
    unknowns = search.unknowns
    real = [unknown for unknown in unknowns if unknown not in model.choices]
    objective = stable(with_centred_exponents(search.objective, unknowns))
    exact = cases((objective, all_of(*search.coupled)), (-sp.oo, sp.true)) if search.coupled else objective
    soft = softened(objective, real, SOFTNESS * SCALE) + SOFTNESS * sp.Add(
        *(_barrier(slack(each), unknowns) for each in search.coupled)
    )
    gradient = [derivative(soft, unknown) if unknown in real else ZERO for unknown in unknowns]
    hessian = [
        derivative(slope, other) if other in real else ZERO
        for row, slope in enumerate(gradient)
        for other in unknowns[row:]
    ]
    groups = [
        [_if_trusted(exact, objective)],
        [_if_trusted(soft, soft), *gradient, *hessian],
        _kinks(search.objective, real[0]) if len(real) == 1 == len(unknowns) else [],
    ]
    groups = [[_hoisted(formula, unknowns, scheduler) for formula in formulas] for formulas in groups]
    own = (*unknowns, SOFTNESS, SCALE)
    used = symbols_in(sp.Tuple(*(formula for formulas in groups for formula in formulas))) - {*own, *model.sizes}
    context = tuple(dict.fromkeys(name for name in scheduler.ready.values() if name in used))
    value, derivatives = (
        Scheduler({name: name for name in (*own, *context)}, {}, scheduler.numbers).plan(
            {str(at): each for at, each in enumerate(formulas)}
        )
        for formulas in groups[:2]
    )
    kinks = Plan(context, (), {str(at): each for at, each in enumerate(groups[2])}) if groups[2] else None
    whole = next((at for at, unknown in enumerate(unknowns) if model.is_discrete(unknown)), None)
    choices = tuple(map(float, model.choices.get(unknowns[whole], ()))) if whole is not None else ()
    lower, upper = (tuple(map(scheduler.lower, ends)) for ends in (search.lower, search.upper))
    names = tuple(text(unknown, model) for unknown in unknowns)
    stage = Iterate(
        tuple(hats),
        names,
        lower,
        upper,
        context,
        value,
        derivatives,
        search.single_peak,
        depends(soft, [SOFTNESS]),
        kinks,
        whole,
        choices,
    )
    scheduler.add(stage, *hats)


def _if_trusted(value: sp.Expr, total: sp.Expr) -> sp.Expr:
    """nan where the terms cancel so far that rounding could pass for a peak."""
    magnitude = sp.Add(*(sp.Abs(term, evaluate=False) for term in terms(total)))
    return cases(
        (value, relation(sp.Le, magnitude, MOST_CANCELLATION * Group(1 + sp.Abs(total, evaluate=False)))),
        (sp.nan, sp.true),
    )


def _hoisted(expr: sp.Basic, unknowns: tuple[sp.Symbol, ...], scheduler: Scheduler) -> sp.Basic:
    """Sums that do not hold the unknowns are worked out once, before the search."""
    if (isinstance(expr, Reduction) or expr in scheduler.definitions) and not depends(expr, [*unknowns, SOFTNESS]):
        return scheduler.lower(expr)
    return rebuild(expr, [_hoisted(arg, unknowns, scheduler) for arg in expr.args])


def _barrier(room: sp.Expr, unknowns: tuple[sp.Symbol, ...]) -> sp.Expr:
    """The logarithm of the room that a bound leaves; for a bound on an extreme, the mean over the observations."""
    extremes = find(room, (Smallest, Largest), unknowns)
    return (
        Total(log(substitute(room, {extremes[0]: extremes[0].body})), *extremes[0].args[1:]) / extremes[0].size
        if extremes
        else log(room)
    )


def _kinks(objective: sp.Expr, unknown: sp.Symbol) -> list[sp.Expr]:
    turns = [node.args[0] for node in find(objective, sp.Abs, [unknown])]
    turns += [node.args[0] - node.args[1] for node in find(objective, (sp.Rel, sp.Max, sp.Min), [unknown])]
    lines = (collect(turn, [unknown]) for turn in turns)
    return list(
        dict.fromkeys(-line.get(ONE, ZERO) / line[unknown] for line in lines if line.keys() - {ONE} == {unknown})
    )
