"""Cut the range at kinks and poles, maximise on each piece, and compare."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import product

import sympy as sp

from derive.algebra.bounds import above, beyond, bound_on
from derive.algebra.calculus import as_cases
from derive.algebra.nodes import Best, Binder, all_of, cases, greatest, relation, symbols_in
from derive.algebra.notation import accented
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
from derive.inference.steps import NoEstimate, step

MAX_CUTS = 3
Strategy = Callable[[Line], Optimum | None]


@dataclass(frozen=True)
class Piece:
    conditions: list[sp.Basic]
    line: Line
    optimum: Optimum


def piece_by_piece(line: Line, single_peak: Strategy) -> Optimum | None:
    cuts = _poles(line) if line.is_smooth else _kinks(line)
    if cuts is None or len(cuts) > MAX_CUTS or (line.is_smooth and not cuts):
        return None
    pieces = []
    for signs in product((sp.Ge, sp.Le), repeat=len(cuts)):
        conditions = [relation(sign, line.unknown, cut) for sign, cut in zip(signs, cuts, strict=True)]
        if (part := _restricted(line, conditions)) is None:
            return None
        if any(part.outside.nonnegative(low - high) for low in part.bounds[1] for high in part.bounds[-1]):
            continue
        try:
            optimum = single_peak(part)
        except NoEstimate:
            return None
        if optimum is None or depends(optimum.value, line.others):
            return None
        pieces.append(Piece(conditions, part, optimum))
    if len(pieces) <= 1:
        return pieces[0].optimum if pieces else None
    return _joined(line, cuts, pieces)


def _poles(line: Line) -> list[sp.Expr]:
    """The fixed points at which a factor of the score changes sign."""
    bases = (ungroup(base_and_exponent(part)[0]) for part in factors(factored(line.opened(line.score), line.facts)))
    return [
        root
        for root in _roots(line, [base for base in bases if symbols_in(base) == {line.unknown}])
        if root is not None
    ]


def _kinks(line: Line) -> list[sp.Expr] | None:
    """None if they lie at every observation, or cannot be solved for."""
    if any(kinks(node, [line.unknown]) for node in find(line.objective, Binder)):
        return None
    relations = find(_as_cases(line.objective, line.unknown), sp.Rel, [line.unknown])
    roots = _roots(line, [slack(each) for each in relations]) if all(map(is_inequality, relations)) else [None]
    return None if None in roots else roots


def _roots(line: Line, turns: list[sp.Expr]) -> list[sp.Expr | None]:
    found = (
        bound_on(line.unknown, above(turn, 0, False), line.facts) for turn in turns if not line.facts.direction(turn)
    )
    return list(dict.fromkeys(root and root[0] for root in found))


def _as_cases(expr: sp.Expr, unknown: sp.Symbol) -> sp.Expr:
    def rule(node: sp.Expr) -> sp.Expr:
        return as_cases(node) if isinstance(node, (sp.Abs, sp.Max, sp.Min)) and depends(node, [unknown]) else node

    return rewrite(expr, rule)


def _restricted(line: Line, conditions: list[sp.Basic]) -> Line | None:
    problem = replace(line.problem, constraints=(*line.problem.constraints, *conditions))

    def settled(node: sp.Basic) -> sp.Basic:
        direction = is_inequality(node) and depends(node, [line.unknown]) and problem.facts.direction(slack(node))
        return node if not direction else sp.true if direction > 0 else sp.false

    objective = problem.tidied(rewrite(_as_cases(problem.objective, line.unknown), settled))
    return Line.through(replace(problem, objective=objective), line.unknown)


def _joined(line: Line, cuts: list[sp.Expr], pieces: list[Piece]) -> Optimum:
    unknown = line.unknown
    steps = [step("cut_at_poles" if line.is_smooth else "cut_at_kinks", unknown=unknown, cuts=cuts)]
    needs = list(dict.fromkeys(need for piece in pieces for need in piece.optimum.needs))
    names = [accented(unknown, "", label) for label in "abcdefgh"[: len(pieces)]]
    values = [piece.optimum.value for piece in pieces]
    for name, piece in zip(names, pieces, strict=True):
        best_there = step("piece_best", piece.line.maximiser(name, piece.optimum, as_real=True))
        steps += [step("piece", range=piece.conditions), *piece.optimum.steps, best_there]
    # A piece may be empty for some data, and its candidate then lies outside the range.
    kept = line.clipped if any(line.clipped(cut) != cut for cut in cuts) else lambda value: value
    if len(cuts) == 1 and _is_concave_kink(line, cuts[0], pieces[0], pieces[1]):
        cut, (right, left) = cuts[0], (_before_clipping(value, cuts[0]) for value in values)
        threshold = cases((right, above(right, cut, True)), (left, relation(sp.Lt, left, cut)), (cut, sp.true))
        return Optimum(kept(threshold), [*steps, step("threshold", cut=cut, unknown=unknown)], needs=needs)
    height, label = _height(line, pieces), line.problem.label
    best, shown = Best(height, unknown, *map(kept, values[::-1])), Best(label, unknown, *names)
    inside = (beyond(unknown, end, side) for side, ends in line.bounds.items() for end in ends)
    meanings = {label: cases((height, all_of(*inside)), (-sp.oo, sp.true)), **dict(zip(names, values, strict=True))}
    steps.append(step("compare_pieces"))
    return Optimum(best, steps, needs=needs, only_peak=False, shown=shown, meanings=meanings)


def _height(line: Line, pieces: list[Piece]) -> sp.Expr:
    """The objective; at a jump, its higher side."""
    if not find(line.objective, sp.Piecewise, [line.unknown]):
        return line.objective
    return greatest(*(cases((p.line.problem.objective, all_of(*p.conditions)), (-sp.oo, sp.true)) for p in pieces))


def _is_concave_kink(line: Line, cut: sp.Expr, right: Piece, left: Piece) -> bool:
    """Whether the slope drops across the kink, so that two single peaks make one."""
    if line.is_smooth or find(sp.Tuple(line.objective, right.optimum.value, left.optimum.value), sp.Piecewise):
        return False
    drop = substitute(left.line.score - right.line.score, {line.unknown: cut})
    return right.optimum.only_peak and left.optimum.only_peak and line.outside.nonnegative(drop)


def _before_clipping(value: sp.Expr, cut: sp.Expr) -> sp.Expr:
    def rule(node: sp.Expr) -> sp.Expr:
        if isinstance(node, (sp.Max, sp.Min)) and cut in node.args and len(node.args) == 2:
            return next(arg for arg in node.args if arg != cut)
        return node

    return rewrite(value, rule)
