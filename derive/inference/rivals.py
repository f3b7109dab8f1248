"""Whether a formula is a maximiser: no allowed point that is tried, near or far, may be higher."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import all_of
from derive.algebra.terms import is_inequality, slack
from derive.inference.judge import SAFETY, TOLERANCE, Judge
from derive.inference.points import SamplePoints

REACHES = np.repeat([1e-4, 1e-2, 0.3, 3, 100], 6)[:, None]
NUDGES = np.array([[1.0], [1 + 1e-12], [1 - 1e-12]])  # at a jump, the higher side counts
Space = Mapping[sp.Symbol, Sequence[sp.Expr] | None]  # a discrete unknown -> its values; None for the whole numbers


def is_maximiser(
    judge: Judge,
    objective: sp.Expr,
    best: Mapping[sp.Symbol, sp.Expr],
    bounds: Sequence[sp.Basic],
    where: Sequence[sp.Basic],
    discrete: Space,
) -> bool:
    """At the sample points at which the conditions `where` hold; any other unknowns stay at their values there."""
    question = (objective, *best.items(), *bounds, *where, *discrete)
    if question not in judge.confirmed:
        verdicts = (_verdict(points, objective, best, bounds, where, discrete) for points in judge.batches())
        if next((verdict for verdict in verdicts if verdict is not None), False):
            judge.confirmed.add(question)
    return question in judge.confirmed


@np.errstate(all="ignore")
def _verdict(
    points: SamplePoints,
    objective: sp.Expr,
    best: Mapping[sp.Symbol, sp.Expr],
    bounds: Sequence[sp.Basic],
    where: Sequence[sp.Basic],
    discrete: Space,
) -> bool | None:
    def faults(at: SamplePoints) -> list[Any]:
        """How far the rivals rise above the formula, and how far it lies outside each bound."""
        near = at.moved({u: at.of(value) * (NUDGES**0 if u in discrete else NUDGES) for u, value in best.items()})
        top = np.fmax.reduce(near.of(objective) + 0 * NUDGES)
        gain = at.of(objective, rivals) - top - TOLERANCE * points.magnitude(top)
        rooms = (np.fmax.reduce(near.of(slack(each)) + 0 * NUDGES) for each in bounds if is_inequality(each))
        return [np.where(is_allowed, gain, -np.inf), *(-room[None] for room in rooms)]

    values = {unknown: points.of(value) + 0 * points.of(unknown) for unknown, value in best.items()}
    top = points.of(objective, values)
    is_valid = points.of(all_of(*where)) & np.isfinite(sum(values.values()))
    rivals = _rivals(points, values, discrete)
    is_allowed = points.of(all_of(*bounds), rivals)
    found = faults(points)
    if any(np.any(is_valid & (fault > 0)) for fault in found):
        for fault, *rounded in zip(found, faults(points.rounded(1)), faults(points.rounded(-1)), strict=True):
            if np.any(is_valid & (fault > SAFETY * sum(points.spread(fault, each) for each in rounded))):
                return False
    if np.any(is_valid & (top == np.inf)) and np.any(is_valid & (points.rounded(1).of(objective, values) == np.inf)):
        return False
    is_member = all(_is_member(values[u][is_valid], discrete[u]) for u in best if u in discrete)
    return is_member if np.any(is_valid & np.isfinite(top)) else None


def _is_member(values: Any, choices: Sequence[sp.Expr] | None) -> bool:
    return bool(np.all(np.isin(values, np.array(choices, float)) if choices else values == np.round(values)))


def _rivals(points: SamplePoints, best: Mapping[sp.Symbol, Any], discrete: Space) -> dict[sp.Symbol, Any]:
    """Moves in proportion to the value, or to its distance from the one that gave the data; and that one itself."""
    random, rivals = np.random.default_rng(0), {}
    for unknown, value in best.items():
        true = points.of(unknown)
        unit = np.where(np.arange(len(REACHES))[:, None] % 2, np.abs(value), np.abs(value - true))
        moves = REACHES * random.normal(size=REACHES.shape) * (random.random(REACHES.shape) < 0.7 + (len(best) == 1))
        tried = np.concatenate([value + moves * unit, [true, -value, np.roll(true, 1), value + 1, value - 1]])
        if choices := discrete.get(unknown):
            tried = random.choice(np.array(choices, float), tried.shape)
        rivals[unknown] = np.round(tried) if unknown in discrete and not choices else tried
    return rivals
