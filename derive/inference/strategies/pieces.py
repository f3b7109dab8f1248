"""Cut the range at kinks and poles, maximise on each piece, and compare."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import sympy as sp

from derive.algebra.bounds import above, bound_on
from derive.algebra.calculus import as_cases
from derive.algebra.nodes import Best, Binder, all_of, cases, greatest, relation
from derive.algebra.notation import accented, equals
from derive.algebra.rational import factored
from derive.algebra.terms import (
    base_and_exponent,
    depends,
    factors,
    find,
    is_inequality,
    rewrite,
    slack,
    substitute,
    ungroup,
)
from derive.inference.problem import Line, Optimum, kinks
from derive.inference.steps import NoEstimate, Step, step

MAX_CUTS = 3
Strategy = Callable[[Line], Optimum | None]


def piece_by_piece(line: Line, single_peak: Strategy) -> Optimum | None:
    cuts = _cuts(line)
    if cuts is None or len(cuts) > MAX_CUTS or (line.is_smooth and not cuts):
        return None
    pieces = []
    for sides in product((1, -1), repeat=len(cuts)):
        conditions = [
            relation(sp.Ge if side > 0 else sp.Le, line.unknown, cut) for cut, side in zip(cuts, sides, strict=True)
        ]
        piece = _restricted(line, conditions)
        if piece is None:
            return None
        if any(piece.outside.nonnegative(low - high) for low in piece.bounds[1] for high in piece.bounds[-1]):
            continue
        try:
            optimum = single_peak(piece)
        except NoEstimate:
            optimum = None
        if optimum is None or depends(optimum.value, line.others):
            return None
        pieces.append((conditions, piece, optimum))
    if len(pieces) <= 1:
        return pieces[0][2] if pieces else None
    return _compared(line, cuts, pieces)


def _cuts(line: Line) -> list[sp.Expr] | None:
    """The kinks; or, for a smooth objective, the points at which a factor of the score changes sign."""
    unknown = line.unknown
    if any(kinks(node, [unknown]) for node in find(line.objective, Binder)):
        return None
    if line.is_smooth:
        bases = (
            ungroup(base_and_exponent(factor)[0]) for factor in factors(factored(line.opened(line.score), line.facts))
        )
        turns = [
            base
            for base in bases
            if depends(base, [unknown]) and not find(base, Binder) and len(base.free_symbols) == 1
        ]
    else:
        relations = find(_as_cases(line.objective, unknown), sp.Rel, [unknown])
        if not all(map(is_inequality, relations)):
            return None
        turns = [slack(each) for each in relations]
    roots = [bound_on(unknown, above(turn, 0, False), line.facts) for turn in turns if not line.facts.direction(turn)]
    if None in roots and not line.is_smooth:
        return None
    return list(dict.fromkeys(root[0] for root in roots if root))


def _as_cases(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    return rewrite(
        expr,
        lambda node: (
            as_cases(node) if isinstance(node, (sp.Abs, sp.Max, sp.Min)) and depends(node, [unknown]) else node
        ),
    )


def _restricted(line: Line, conditions: list[sp.Basic]) -> Line | None:
    problem = replace(line.problem, constraints=(*line.problem.constraints, *conditions))

    def settled(node: sp.Basic) -> sp.Basic:
        if (
            is_inequality(node)
            and depends(node, [line.unknown])
            and (direction := problem.facts.direction(slack(node)))
        ):
            return sp.true if direction > 0 else sp.false
        return node

    objective = problem.tidied(rewrite(_as_cases(problem.objective, line.unknown), settled))
    return Line.through(replace(problem, objective=objective), line.unknown)


def _compared(line: Line, cuts: list[sp.Expr], pieces: list[tuple[list[sp.Basic], Line, Optimum]]) -> Optimum:
    unknown = line.unknown
    steps: list[Step] = [step("cut_at_poles" if line.is_smooth else "cut_at_kinks", unknown=unknown, cuts=cuts)]
    needs = list(dict.fromkeys(need for _, _, optimum in pieces for need in optimum.needs))
    names = [accented(unknown, "", label) for label in "abcdefgh"[: len(pieces)]]
    for name, (conditions, _, optimum) in zip(names, pieces, strict=True):
        steps += [step("piece", range=conditions), *optimum.steps, step("piece_best", equals(name, optimum.value))]
    if len(cuts) == 1 and _is_concave_kink(line, cuts[0], pieces):
        right, left = (_before_clipping(optimum.value, cuts[0]) for _, _, optimum in pieces)
        value = cases((right, above(right, cuts[0], True)), (left, relation(sp.Lt, left, cuts[0])), (cuts[0], sp.true))
        return Optimum(
            line.clipped(value) if not _is_inside(line, cuts[0]) else value,
            [*steps, step("threshold", cut=cuts[0], unknown=unknown)],
            needs=needs,
        )
    height = line.objective
    if find(height, sp.Piecewise, [unknown]):  # at a jump, the higher side counts
        height = greatest(
            *(
                cases((piece.objective + _constant(piece), all_of(*conditions)), (-sp.oo, sp.true))
                for conditions, piece, _ in pieces
            )
        )
    candidates = [
        optimum.value if all(_is_inside(line, cut) for cut in cuts) else line.clipped(optimum.value)
        for _, _, optimum in pieces
    ]
    shown = Best(line.problem.label, unknown, *names)
    return Optimum(
        Best(height, unknown, *candidates[::-1]),
        [*steps, step("compare_pieces")],
        needs=needs,
        only_peak=False,
        shown=shown,
    )


def _constant(piece: Line) -> sp.Expr:
    return piece.problem.objective - piece.objective


def _is_inside(line: Line, cut: sp.Expr) -> bool:
    return line.clipped(cut) == cut


def _is_concave_kink(line: Line, cut: sp.Expr, pieces: list[tuple[list[sp.Basic], Line, Optimum]]) -> bool:
    """Whether the slope drops across the kink, so that two single peaks make one."""
    (_, right, first), (_, left, second) = pieces
    drop = substitute(left.score - right.score, {line.unknown: cut})
    is_continuous = not line.is_smooth and not find(line.objective, sp.Piecewise, [line.unknown])
    is_plain = not find(sp.Tuple(first.value, second.value), sp.Piecewise)
    return is_continuous and is_plain and first.only_peak and second.only_peak and line.outside.nonnegative(drop)


def _before_clipping(value: sp.Expr, cut: sp.Expr) -> sp.Expr:
    def rule(node: sp.Expr) -> sp.Expr:
        if isinstance(node, (sp.Max, sp.Min)) and cut in node.args and len(node.args) == 2:
            return next(arg for arg in node.args if arg != cut)
        return node

    return rewrite(value, rule)
