"""A scalar derivation as a passage of a vector one."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass, replace
from typing import Any

import sympy as sp

from derive.algebra.nodes import Entry, any_of, cases, relation, symbols_in
from derive.algebra.notation import Among, Boxed, equals
from derive.algebra.terms import depends, rewrite, substitute
from derive.inference.impossible import possible_data
from derive.inference.introduction import introduce, ranges
from derive.inference.steps import Step, step
from derive.model.distributions import Distribution
from derive.model.model import Model


def mapped(value: Any, rule: Callable[[sp.Basic], sp.Basic]) -> Any:
    """Steps with every formula rewritten."""
    if isinstance(value, sp.Basic):
        return rule(value)
    if isinstance(value, (list, tuple)):
        return type(value)(mapped(item, rule) for item in value)
    if isinstance(value, dict):
        return {key: mapped(item, rule) for key, item in value.items()}
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{each.name: mapped(getattr(value, each.name), rule) for each in fields(value)})
    return value


def passage(derivation: Any, meanings: Mapping[sp.Basic, sp.Basic], is_first: bool, is_boxed: bool) -> list[Step]:
    """From the likelihood to the proof. A later passage starts at the logarithm, unless the product says more."""
    first, *rest = steps = [*derivation.objective.steps, *derivation.solution.steps]
    if not is_first and not any(first.details.values()):
        steps = rest

    def rule(formula: sp.Basic) -> sp.Basic:
        formula = substitute(formula, meanings)
        return formula if is_boxed else rewrite(formula, lambda node: node.args[0] if isinstance(node, Boxed) else node)

    return mapped(steps, rule)


def spelled_out(expr: sp.Expr, derivation: Any, names: Mapping[sp.Expr, sp.Expr] | None = None) -> sp.Expr:
    """With the definitions in place of the statistics, except those that `names` has another word for."""
    named = {sp.Symbol(name): value for name, value in derivation.statistics.items()}
    named = {**derivation.solution.definitions, **named, **(names or {})}
    while symbols_in(expr) & named.keys():
        expr = substitute(expr, named)
    return expr


def stated(law: Distribution, label: sp.Expr, lift: Callable[[sp.Basic], sp.Basic], rule: str, **details: Any) -> Step:
    """A scalar law, with the indices that it has in the vector model."""
    whole = law.whole or law
    rows = [(chance, relation(sp.Eq, law.variable, value)) for value, chance in law.table if not law.whole]
    line = equals(label, lift(cases(*rows) if rows else law.density))
    is_plain = law.table or (law.family and not isinstance(law.variable, Entry))
    support = [] if is_plain else [*map(lift, ranges(list(law.support)))]
    support = [Among(lift(law.variable), *map(sp.Integer, (0, 1)))] if support and is_binary(law) else support
    family = f"{whole.family.name} " if whole.family else ""
    kind = step("pmf" if law.discrete else "pdf")
    return step(rule, sp.Tuple(line, *support) if support else line, family=family, kind=kind, **details)


def is_binary(law: Distribution) -> bool:
    return law.discrete and [each.lts for each in law.support] == [0, law.variable] and law.support[1].gts == 1


def on_the_data(model: Model) -> list[sp.Basic]:
    """The conditions without unknowns, that the data are possible, and that a value from a table is one of its rows."""
    law = model.observations[0]
    rows = [relation(sp.Eq, law.variable, value) for value, _ in law.table]
    plain = [each for each in model.conditions if not depends(each, model.sought)]
    return plain + possible_data(model) + [any_of(*rows)] * bool(rows)


def incompleteness(model: Model, lift: Callable[[sp.Basic], sp.Basic]) -> list[Step]:
    """What the scalar notes say about censoring and truncation."""
    return mapped([each for each in introduce(model) if each.rule.startswith(("censored", "truncated"))], lift)
