"""From a solution to its plan."""

from collections.abc import Mapping

import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.inference.solution import Solution
from derive.inference.statistics import results
from derive.model.model import Model
from derive.numeric.guards import guard_inputs, guard_need, guard_results, guard_statistics
from derive.numeric.iterate import add_search
from derive.numeric.plan import Plan
from derive.numeric.rounding import with_centred_exponents, with_safe_roots
from derive.numeric.scheduler import Scheduler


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
    searched = [solution.hats.get(unknown, unknown) for unknown in solution.search.unknowns] if solution.search else []
    definitions = {
        name: with_safe_roots(with_centred_exponents(value, searched, model.facts))
        for name, value in solution.definitions.items()
    }
    scheduler = Scheduler({**{name: name for name in (*arrays, *numbers)}, **(statistics or {})}, definitions)
    guard_inputs(scheduler, model, [*given, *(statistics or {}).values()])
    if statistics:
        guard_statistics(scheduler, model, solution, dict(statistics))
    late = [need for need in solution.needs if _reaches(need.condition, searched, definitions)]
    for need in solution.needs:
        if need not in late:
            guard_need(scheduler, need, model, solution, not statistics)
    if solution.search:
        add_search(scheduler, model, solution.search, searched)
    for need in late:
        guard_need(scheduler, need, model, solution, not statistics)
    outputs = results(model, solution)
    guard_results(scheduler, outputs, model)
    return scheduler.plan(outputs)


def _reaches(expr: sp.Basic, symbols: list[sp.Symbol], definitions: Mapping[sp.Symbol, sp.Expr]) -> bool:
    return any(
        name in symbols or (name in definitions and _reaches(definitions[name], symbols, definitions))
        for name in symbols_in(expr)
    )
