"""One cell of an index, as a scalar model: what is constant in it loses its indices, and the rest are its data."""

from collections.abc import Callable, Sequence

import sympy as sp

from derive.algebra.indexed.nodes import Dot, unindexed
from derive.algebra.nodes import Entry
from derive.algebra.terms import find, substitute
from derive.inference.blocks.block import Part
from derive.model.distributions import Distribution
from derive.model.factors import Factor
from derive.model.model import Model
from derive.model.settling import settled


def has_cells(part: Part) -> bool:
    """Whether all its families are scalar, and each uses one entry of an array at a time."""
    laws = [each.law for each in part.factors]
    if any(law.is_array or find(law.density, Dot) for law in laws):
        return False
    return all(len({each.base for each in entries}) == len(entries) for entries in map(entries_of, laws))


def entries_of(law: Distribution) -> list[Entry]:
    """Without the labels that only stand as indices."""

    def outermost(expr: sp.Basic) -> list[Entry]:
        return [expr] if isinstance(expr, Entry) else [each for arg in expr.args for each in outermost(arg)]

    whole = sp.Tuple(law.variable, *law.formulas)
    return list(dict.fromkeys(outermost(whole))) if find(whole, Entry) else []


def cell_model(
    part: Part,
    unknowns: Sequence[sp.Symbol],
    is_constant: Callable[[Entry, Factor], bool],
    sizes: dict[sp.Symbol, sp.Symbol],
) -> Model:
    """The laws that hold the unknowns. `sizes` names how many observations of each sample are in the cell."""
    observations = []
    for factor in (each for each in part.observations if each.symbols & set(unknowns)):
        law = factor.law
        plain = {x: x.base if is_constant(x, factor) else Entry(x.base, law.indices[0]) for x in entries_of(law)}
        observations.append(law.mapped(lambda formula, plain=plain: substitute(formula, plain)))  # type: ignore[misc]
    priors = [each.law.mapped(unindexed) for name, each in part.priors.items() if name in unknowns]
    return settled(part.model.declared.narrowed(observations, priors, unknowns, sizes))
