"""An objective with an L1 term or with bounds: the optimality condition, and the coordinate step that solves it."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, greatest, relation
from derive.algebra.notation import call, chain, equals
from derive.algebra.terms import substitute
from derive.algebra.vector.nodes import minus, times
from derive.inference.steps import Step, step
from derive.inference.vector.penalties import Regulariser
from derive.inference.vector.working import VectorWorking


def is_constrained(regularisers: Sequence[Regulariser]) -> bool:
    return any(each.l1 != 0 or each.penalty.is_bounded for each in regularisers)


def constrained(
    work: VectorWorking,
    regularisers: Sequence[Regulariser],
    w: sp.Symbol,
    gradient: sp.Expr,
    hessian: sp.Expr,
    is_convex: bool,
    name: sp.Symbol,
) -> list[Step]:
    g, h = work.name("g", "G"), work.name("H")
    steps = [step("smooth_part", sp.Tuple(equals(g, gradient), equals(h, hessian)), name=name)]
    steps += optimality(work, regularisers, w, g, h, [work.j])
    return [
        *steps,
        step("vector_maximum", reasons=[step("convex_with_kinks" if is_convex else "not_convex", name=name)]),
    ]


def optimality(
    work: VectorWorking,
    regularisers: Sequence[Regulariser],
    w: sp.Symbol,
    g: sp.Symbol,
    h: sp.Symbol,
    place: list[sp.Symbol],
) -> list[Step]:
    """For the entry of w at `place`, given the gradient g and the Hessian h of the smooth part."""
    w_j, g_j = Entry(w, *place), Entry(g, *place)
    h_j = Entry(h, *place, *place) if len(place) == 1 else Entry(h, *place)
    strengths = [each.l1 for each in regularisers if each.l1 != 0]
    steps = []
    if strengths:
        strength = strengths[0] if len(strengths) == 1 else Entry(work.index("lambda", "kappa"), *place)
        steps += _kink(work, w_j, g_j, h_j, strength)
        steps.insert(
            1,
            step("free_entries", condition=equals(g_j, 0))
            if len(strengths) < len(regularisers)
            else step("plain_line"),
        )
    if any(each.penalty.is_bounded for each in regularisers):
        update = () if strengths else (chain(w_j, "<-", minus(w_j, g_j / h_j)),)
        steps.append(step("bounds_too" if strengths else "bounded_entries", *update, entry=w_j, slope=g_j))
    return [*steps, step("active_set")]


def _kink(work: VectorWorking, w: sp.Expr, g: sp.Expr, h: sp.Expr, strength: sp.Expr) -> list[Step]:
    z, t = work.index("z", "u"), work.index("t", "s")
    size, sign = (lambda e: sp.Abs(e, evaluate=False)), (lambda e: sp.sign(e, evaluate=False))
    shrunk = sign(z) * greatest(size(z) - t, sp.S.Zero)
    update = {z: minus(w, g / h), t: strength / h}
    _check_step(work, substitute(shrunk, update), w, g, h, strength)
    condition = sp.Tuple(
        chain(relation(sp.Ne, w, 0), "=>", equals(g, -times(strength, sign(w)))),
        chain(equals(w, 0), "=>", chain(size(g), "<=", strength)),
    )
    return [
        step("optimality", condition, size=size(w), low=sp.S.NegativeOne),
        step("exact_zeros", slope=size(g), strength=strength, entry=w),
        step(
            "soft_threshold",
            chain(w, "<-", call("soft", *update.values())),
            equals(call("soft", z, t), shrunk),
            entry=w,
        ),
    ]


def _check_step(work: VectorWorking, update: sp.Expr, w: sp.Expr, g: sp.Expr, h: sp.Expr, strength: sp.Expr) -> None:
    """No point of a grid does better on the quadratic model, in cases on both sides of the threshold."""
    names = dict(zip((w, g, h, strength), sp.symbols("w_ g_ h_ l_"), strict=True))
    random = work.judge.random
    at = dict(zip(names.values(), (*random.normal(0, 2, (2, 12)), *random.uniform(0.5, 2, (2, 12))), strict=True))
    here, slope, curvature, weight = at.values()
    points = np.vstack([work.judge.of(substitute(update, names), at), np.linspace(-9, 9, 181)[:, None] + 0 * here])
    heights = slope * (points - here) + curvature * (points - here) ** 2 / 2 + weight * np.abs(points)
    work.judge.require(np.all(heights[0] <= heights.min(0) + 1e-12), "the coordinate step")
