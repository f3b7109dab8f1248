"""Where the data cut an unknown's range into cells that are simple to search, read from the form of the objective.

The change point c in cases(a if t[i] <= c, b) is cut at each t[i]. The frequency w in sin(w*t[i]) is cut at every
quarter turn of the fastest wave.
"""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.collecting import collect
from derive.algebra.nodes import Reduction, symbols_in
from derive.algebra.terms import depends, find, substitute, ungroup
from derive.numeric.plan import Iterate
from derive.numeric.softening import root_of, turns


@dataclass(frozen=True)
class Cut:
    unknown: int
    kinks: list[sp.Expr]  # formulas in the data: every place where the objective has a kink or a jump
    waves: list[tuple[sp.Expr, sp.Expr]]  # a term of an angle, as (a function of the unknown, its factor of data)
    has_jumps: bool
    is_level: bool  # between the kinks, the objective does not depend on the unknown
    is_undamped: bool  # it occurs only in waves, so the peaks go on for ever


def cuts_of(stage: Iterate) -> list[Cut]:
    if stage.single_peak:
        return []
    places = [at for at in range(len(stage.symbols)) if not (stage.choices and at == stage.whole)]
    cuts = [_cut(stage, at) for at in places]
    return [cut for cut in cuts if cut.kinks or cut.waves or cut.unknown == stage.whole]


def _cut(stage: Iterate, at: int) -> Cut:
    objective, unknown = stage.objective, stage.symbols[at]
    indices = [node.index for node in find(objective, Reduction)]
    kinks = _kinks(stage, unknown, indices)
    if at != stage.whole and not depends(sp.Tuple(*kinks), indices):
        kinks = []
    conditions = find(objective, sp.Rel, [unknown]) if kinks else []
    angles = find(objective, (sp.sin, sp.cos), [unknown])
    parts = (pair for node in angles for pair in collect(ungroup(node.args[0]), stage.symbols).items())
    waves = [(part, data) for part, data in parts if symbols_in(part) == {unknown} and depends(data, indices)]
    return Cut(
        at,
        kinks,
        waves,
        has_jumps=any(node in conditions for node, _ in turns(objective, unknown)),
        is_level=bool(conditions) and _only_in(conditions, objective, unknown),
        is_undamped=bool(waves) and _only_in(angles, objective, unknown),
    )


def _kinks(stage: Iterate, unknown: sp.Symbol, indices: list[sp.Symbol]) -> list[sp.Expr]:
    """None, unless all are found. A kink that other unknowns move is left to the smoothing, but a jump is not."""
    others, places = [each for each in stage.symbols if each != unknown], []
    for node, turn in turns(stage.objective, unknown):
        root = root_of(turn, unknown)
        if root is not None and symbols_in(root) <= {*stage.context, *indices} and not find(root, Reduction):
            places.append(root)
        elif isinstance(node, sp.Rel) or not depends(turn, others):
            return []
    return list(dict.fromkeys(places))


def _only_in(nodes: list[sp.Expr], objective: sp.Expr, unknown: sp.Symbol) -> bool:
    free = {node: substitute(node, {unknown: sp.Dummy()}) for node in nodes}
    return not depends(substitute(objective, free), [unknown])
