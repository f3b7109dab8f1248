"""The stage of a plan that searches: the objective and its exact derivatives, as plans of their own."""

from collections.abc import Sequence

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.collecting import collect
from derive.algebra.nodes import Entry, Group, Indicator, Reduction, all_of, cases, log, relation, symbols_in
from derive.algebra.terms import ONE, ZERO, Symbols, depends, find, rebuild, rewrite, terms
from derive.inference.search import Search
from derive.model.model import Model
from derive.numeric.guards import text
from derive.numeric.plan import Iterate, Plan
from derive.numeric.rounding import with_centred_exponents
from derive.numeric.scheduler import Scheduler
from derive.numeric.softening import barrier, softened
from derive.numeric.stable import complement, stable

SOFTNESS = sp.Symbol("#softness")
SCALE = sp.Symbol("#scale")
MOST_CANCELLATION = 10**9


def add_search(scheduler: Scheduler, model: Model, search: Search, hats: list[sp.Symbol]) -> None:
    unknowns = search.unknowns
    real = [unknown for unknown in unknowns if unknown not in model.choices]
    objective = stable(with_centred_exponents(search.objective, unknowns))
    exact = cases((objective, all_of(*search.coupled)), (-sp.oo, sp.true)) if search.coupled else objective
    barriers = sp.Add(*(barrier(bound, unknowns) for bound in search.coupled))
    soft = softened(objective, real, SOFTNESS * SCALE) + SOFTNESS * barriers
    value, derivatives, kinks, whole_objective = (
        _hoisted(sp.Tuple(*formulas), unknowns, scheduler)
        for formulas in (
            [_if_trusted(exact, objective)],
            [_if_trusted(soft, soft), *_derivatives(soft, unknowns, real)],
            _kinks(search.objective, real[0], model.sizes) if len(real) == 1 == len(unknowns) else [],
            [objective],
        )
    )
    own = (*unknowns, SOFTNESS, SCALE)
    used = symbols_in(sp.Tuple(value, derivatives, kinks)) - {*own, *model.sizes}
    context = tuple(dict.fromkeys(name for name in scheduler.ready.values() if name in used))
    inputs = {name: name for name in (*own, *context)}
    whole = next((at for at, unknown in enumerate(unknowns) if model.is_discrete(unknown)), None)
    stage = Iterate(
        unknowns=tuple(hats),
        names=tuple(text(unknown, model) for unknown in unknowns),
        lower=tuple(map(scheduler.lower, search.lower)),
        upper=tuple(map(scheduler.lower, search.upper)),
        context=context,
        value=Scheduler(inputs, {}, scheduler.numbers).plan(numbered(value)),
        derivatives=Scheduler(inputs, {}, scheduler.numbers).plan(numbered(derivatives)),
        single_peak=search.single_peak,
        is_softened=depends(soft, [SOFTNESS]),
        kinks=Plan(context, (), numbered(kinks)) if kinks else None,
        whole=whole,
        choices=() if whole is None else tuple(map(float, model.choices.get(unknowns[whole], ()))),
        symbols=unknowns,
        objective=whole_objective[0],
    )
    scheduler.add(stage, *hats)


def numbered(formulas: Sequence[sp.Basic]) -> dict[str, sp.Expr]:
    return {str(at): formula for at, formula in enumerate(formulas)}


def has_bare_index(expr: sp.Basic, indices: Symbols) -> bool:
    """Whether it uses an index other than to pick an entry, as the trend b*i does."""
    parts = expr.args[:1] if isinstance(expr, Reduction) else () if isinstance(expr, Entry) else expr.args
    return expr in indices or any(has_bare_index(part, indices) for part in parts)


def _derivatives(objective: sp.Expr, unknowns: Sequence[sp.Symbol], real: Symbols) -> list[sp.Expr]:
    """The gradient, then the upper triangle of the Hessian by rows."""

    def slope(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
        return rewrite(derivative(expr, unknown), complement) if unknown in real else ZERO

    gradient = [slope(objective, unknown) for unknown in unknowns]
    return [*gradient, *(slope(first, other) for row, first in enumerate(gradient) for other in unknowns[row:])]


def _if_trusted(value: sp.Expr, total: sp.Expr) -> sp.Expr:
    """No value where the terms cancel so far that rounding could pass for a peak."""
    magnitude = sp.Add(*(sp.Abs(term, evaluate=False) for term in terms(total)))
    is_trusted = relation(sp.Le, magnitude, MOST_CANCELLATION * Group(1 + sp.Abs(total, evaluate=False)))
    if find(total, sp.Piecewise):  # SymPy rewrites a choice whose condition holds another
        return value + log(Indicator(is_trusted))
    return cases((value, is_trusted), (sp.nan, sp.true))


def _hoisted(expr: sp.Basic, unknowns: Symbols, scheduler: Scheduler) -> sp.Basic:
    """Sums that do not hold the unknowns are worked out once, before the search."""
    if (isinstance(expr, Reduction) or expr in scheduler.definitions) and not depends(expr, [*unknowns, SOFTNESS]):
        return scheduler.lower(expr)
    return rebuild(expr, [_hoisted(arg, unknowns, scheduler) for arg in expr.args])


def _kinks(objective: sp.Expr, unknown: sp.Symbol, indices: Symbols) -> list[sp.Expr]:
    turns = [node.args[0] for node in find(objective, sp.Abs, [unknown])]
    turns += [node.args[0] - node.args[1] for node in find(objective, (sp.Rel, sp.Max, sp.Min), [unknown])]
    lines = (line for turn in turns if (line := collect(turn, [unknown])).keys() - {ONE} == {unknown})
    places = dict.fromkeys(-line.get(ONE, ZERO) / line[unknown] for line in lines)
    return [place for place in places if not has_bare_index(place, indices)]
