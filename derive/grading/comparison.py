"""Whether two functions of the unknowns are the same: exactly, or but for a constant term or factor."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import sympy as sp

from derive.algebra.nodes import Indicator, all_of, symbols_in
from derive.algebra.quadrature import Array
from derive.grading.curves import Meanings
from derive.grading.nodes import holds
from derive.grading.question import Question
from derive.grading.samples import Batch, Mask

# A slip changes a formula almost everywhere. Finite differences fail in a few places, at kinks and edges.
MOSTLY, TOLERANCE = 0.88, 2e-5
TIGHT = 1e-10  # for a result, which has neither finite differences nor rounded numbers
Slack = Literal["none", "term", "factor", "both"]


@dataclass(frozen=True)
class View:
    """One way to read a line: with unknowns replaced by what the student has found, or on one piece of the range."""

    replaced: tuple[tuple[sp.Symbol, sp.Expr], ...] = ()
    ranges: tuple[sp.Basic, ...] = ()
    hats_move: bool = False  # ell'(theta_hat) = n/theta_hat - ..., before theta_hat is known
    moving: Iterable[sp.Symbol] = field(default=())  # only these unknowns vary; all, if there are none


def mostly(right: Mask, judged: Mask, least: int = 1) -> bool:
    return bool(judged.sum() >= least and (right & judged).sum() >= MOSTLY * judged.sum())


def same(
    batch: Batch,
    left: sp.Expr,
    right: sp.Expr,
    meanings: Meanings,
    slack: Slack,
    view: View,
    tolerance: float = TOLERANCE,
) -> bool | None:
    """None if the left side, which is trusted, has no value on this batch."""
    points = {u: value if not view.moving or u in view.moving else value[:1] for u, value in batch.points.items()}
    at = {**meanings, **points, **({batch.hats[u]: value for u, value in points.items()} if view.hats_move else {})}
    for unknown, value in view.replaced:
        at[unknown] = batch.of(value, at, 2)
    shape = np.zeros(batch.inside.shape)
    truth, claim = (batch.of(side, at, 2) + shape for side in (left, right))
    inside = (
        batch.inside if not (view.replaced or view.moving) else np.isfinite(batch.of(batch.objective, at, 2) + shape)
    )
    judged = inside & np.isfinite(truth) & (batch.of(all_of(*view.ranges), at, 2) == 1)
    is_prior = symbols_in(right) <= {*batch.model.sought, *batch.model.known} and bool(batch.model.priors)
    is_of_sample = not is_prior and not symbols_in(right) & batch.model.sizes.keys()
    if (
        slack == "factor"
        and holds(right, Indicator, sp.Piecewise)
        and is_of_sample
        and _outlives_support(batch, claim, at)
    ):
        return False
    with np.errstate(all="ignore"):
        if slack == "factor":
            sign = np.where(claim * truth < 0, np.nan, 1)
            judged, truth, claim = judged & (truth != 0), np.log(np.abs(truth)), sign * np.log(np.abs(claim))
        size = np.abs(truth) + np.abs(claim)
        if slack != "none":
            truth, claim, judged = _changes(truth, claim, judged, rescaled=slack == "both")
        close = np.abs(truth - claim) <= tolerance * (np.abs(truth) + np.abs(claim) + 5e-5 * (1 + size))
    return mostly(close & np.isfinite(claim), judged) if judged.any() else None


def is_same(question: Question, left: sp.Expr, right: sp.Expr, meanings: Meanings, slack: Slack, view: View) -> bool:
    """A line passes if the trusted side has no value to hold it against."""
    verdicts = [same(batch, left, right, meanings, slack, view) for batch in question.for_lines]
    return any(verdicts) or (view == View() and verdicts[0] is None)


def _changes(truth: Array, claim: Array, judged: Array, rescaled: bool) -> tuple[Array, Array, Array]:
    """At each sample point, the changes from the first values of the unknowns that are judged."""
    first, last = judged.argmax(0)[None], len(judged) - 1 - judged[::-1].argmax(0)[None]
    truth, claim = (values - np.take_along_axis(values, first, 0) for values in (truth, claim))
    if rescaled:
        scale = np.take_along_axis(truth, last, 0) / np.take_along_axis(claim, last, 0)
        claim = claim * np.where(scale > 0, scale, 1)
    return truth, claim, judged & (np.arange(len(judged))[:, None] != first)


def _outlives_support(batch: Batch, claim: Array, at: Meanings) -> bool:
    """A likelihood that has an indicator must be zero where the data are impossible."""
    outside = batch.of(all_of(*batch.derivation.objective.support.edges), at, 2) + np.zeros_like(claim) == 0
    return bool(outside.any()) and not mostly(~(claim > 0), outside)
