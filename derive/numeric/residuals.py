"""The residuals in an objective, such as y[i] - a - b*x[i]. Where some vanish is a good place to start a search."""

import sympy as sp

from derive.algebra.collecting import collect
from derive.algebra.nodes import Binder, Entry, symbols_in
from derive.algebra.terms import ONE, ZERO, find, ungroup
from derive.numeric.iterate import has_bare_index
from derive.numeric.plan import Iterate


def residuals(stage: Iterate) -> list[sp.Tuple]:
    """For each, the factor of every unknown, and then the rest, which holds data."""
    sums = (each for each in find(stage.objective, sp.Add, stage.symbols) if not find(each, Binder))
    lines = (collect(ungroup(each), stage.symbols) for each in sums)
    linear = (line for line in lines if line.keys() <= {ONE, *stage.symbols} and find(line.get(ONE, ZERO), Entry))
    rows = dict.fromkeys(sp.Tuple(*(line.get(key, ZERO) for key in (*stage.symbols, ONE))) for line in linear)
    return [row for row in rows if _needs_only_inputs(row, stage)]


def _needs_only_inputs(row: sp.Tuple, stage: Iterate) -> bool:
    indices = [entry.indices[0] for entry in find(row, Entry)]
    return symbols_in(row) <= {*stage.context, indices[0]} and not has_bare_index(row, indices)
