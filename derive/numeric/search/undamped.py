"""Newton's method with nothing to fall back on, written as one formula a step, for the usual case of a smooth peak.

It gives up on a row as soon as a step lowers the objective or leaves the space, or the objective does not curve down.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Group, all_of, greatest, relation
from derive.algebra.quadrature import Array
from derive.algebra.terms import ONE, is_negated, terms
from derive.numeric.compiler.passes import rows_of
from derive.numeric.iterate import numbered
from derive.numeric.plan import Iterate, Plan

MAX_STEPS = 14
LONGEST_STRIDE = 8  # times the distance from a bound
UNTRIED = (np.float64("-inf"), np.float64("nan"), np.float64("nan"))  # the last value, gain and determinant
Step = Callable[..., tuple]


def step_plan(stage: Iterate) -> Plan:
    """(*last, *point, tolerance, *lower, *upper, *context) -> (sound, settled, *last, *point), one step later."""
    width = len(stage.symbols)
    lower, upper = ([sp.Symbol(f"#{side}{at}") for at in range(width)] for side in ("lower", "upper"))
    last_value, last_gain, last_size, tolerance = (sp.Symbol(f"#step{at}") for at in range(4))
    objective, *slopes = stage.derivatives.outputs.values()
    curvature = iter(Group(-entry) for entry in slopes[width:])
    matrix = {(row, column): next(curvature) for row in range(width) for column in range(row, width)}
    pivots, moves, promised = _solved(matrix, [Group(slope) for slope in slopes[:width]])
    point = list(map(_moved, stage.symbols, moves, lower, upper, stage.lower, stage.upper))
    size, gain = Group(sp.Mul(*pivots)), Group(promised)
    value = Group(objective)
    noise = [1e-9 * Group(sp.Add(*map(_abs, terms(matrix[at, at].args[0])))) for at in range(width)]
    sound = all_of(
        relation(sp.Ge, value, last_value - 1e-9 * _abs(last_value)),
        *(relation(sp.Gt, *pair) for pair in zip(pivots, noise, strict=True)),
        *(relation(sp.Lt, *pair) for pair in (*zip(lower, point, strict=True), *zip(point, upper, strict=True))),
    )
    settled = all_of(
        relation(sp.Le, gain**3, tolerance * last_gain**2),  # the gains fall quadratically, so this is what is left
        relation(sp.Le, gain, 1e9 * tolerance),
        relation(sp.Lt, _abs(size - last_size), size / 20),
    )
    inputs = (last_value, last_gain, last_size, *stage.symbols, tolerance, *lower, *upper, *stage.context)
    return Plan(inputs, stage.derivatives.stages, numbered([sound, settled, value, gain, size, *point]))


def _abs(expr: sp.Expr) -> sp.Expr:
    return sp.Abs(-expr if is_negated(expr) else expr, evaluate=False)


def _solved(
    matrix: dict[tuple[int, int], sp.Expr], gradient: list[sp.Expr]
) -> tuple[list[sp.Expr], list[sp.Expr], sp.Expr]:
    """Gaussian elimination: the pivots, the Newton step, and its product with the gradient."""
    width, upper, right = len(gradient), dict(matrix), list(gradient)
    for at in range(width):
        for row in range(at + 1, width):
            share = Group(upper[at, row] / upper[at, at])
            right[row] = Group(right[row] - share * right[at])
            upper |= {
                (row, column): Group(upper[row, column] - share * upper[at, column]) for column in range(row, width)
            }
    moves: dict[int, sp.Expr] = {}
    for at in reversed(range(width)):
        moves[at] = Group(
            Group(right[at] - sum(upper[at, other] * move for other, move in moves.items())) / upper[at, at]
        )
    ordered = [moves[at] for at in range(width)]
    return [upper[at, at] for at in range(width)], ordered, sp.Add(*map(sp.Mul, gradient, ordered))


def _moved(
    unknown: sp.Symbol, move: sp.Expr, lower: sp.Symbol, upper: sp.Symbol, low: sp.Expr, high: sp.Expr
) -> sp.Expr:
    """Beside one bound, the step is taken in the reciprocal of the distance, which suits terms like n*log(theta)."""
    if (low == -sp.oo) == (high == sp.oo):
        return Group(unknown + move)
    distance = Group(unknown - (lower if high == sp.oo else upper))
    return Group(unknown + move / greatest(Group(1 - move / distance), ONE / LONGEST_STRIDE))


def undamped_alone(step: Step, point: Any, fixed: Sequence[Any]) -> tuple[Any, Any]:
    """`undamped` for one row, in scalars: the value and the point. `fixed` are the step's inputs that do not change."""
    last, earlier = UNTRIED, point
    for _ in range(MAX_STEPS):
        sound, settled, value, gain, size, *later = step(*last, *point, *fixed)
        if not sound:
            return np.nan, earlier
        if settled:
            return value + gain / 2, later
        last, earlier, point = (value, gain, size), point, later
    return np.nan, earlier


def undamped(step: Step, points: Array, fixed: Sequence[Any]) -> tuple[Array, Array]:
    """For each row, the peak and its value; or else the last sound point, and nan."""
    points, values = points.copy(), np.full(len(points), np.nan)
    state: Sequence[Any] = [*UNTRIED, *points.T[:, :, None].copy()]
    rows, running, earlier = np.arange(len(points)), np.ones(len(points), bool), state
    for _ in range(MAX_STEPS):
        sound, settled, *later = step(*state, *fixed)
        sound, settled = np.ravel(sound), np.ravel(settled)
        for ended, final in ((running & sound & settled, later), (running & ~sound, earlier)):
            if (places := np.flatnonzero(ended)).size:
                points[rows[places]] = np.concatenate([each[places] for each in final[len(UNTRIED) :]], 1)
                values[rows[places]] = later[0][places, 0] + later[1][places, 0] / 2 if final is later else np.nan
        running &= sound & ~settled
        earlier, state, left = state, later, np.flatnonzero(running)
        if not left.size:
            break
        if left.size < 0.8 * len(rows):
            rows, running = rows[left], running[left]
            earlier, state, fixed = (rows_of(values, left) for values in (earlier, state, fixed))
    return points, values
