"""A minimum on the edge of what the family allows, as where a rate is 0, by the augmented Lagrangian method.

Each condition that may hold with equality becomes a penalty on the rows that break it, with a multiplier for each row.
"""

from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Group, Indicator, relation
from derive.algebra.terms import is_inequality, is_strict, slack
from derive.numeric.compiler.entrywise import Program
from derive.numeric.descent.newton import Minimum, NoMinimum, minimise, settle
from derive.numeric.kernels.linear.design import Design
from derive.numeric.kernels.linear.loss import Loss, SummedLoss, with_derivatives_of

STIFFNESS = sp.Symbol("#stiffness")
MOST_ROUNDS = 40
# Beside the usual slack: how far inside the edge is put, so that rounding does not cross it; and what counts as on it.
MARGIN, ON_EDGE = 1e-12, 1e-9


class Edges:
    def __init__(self, loss: Loss) -> None:
        stage = loss.stage
        closed = [each for each in dict.fromkeys(stage.domain) if is_inequality(each) and not is_strict(each)]
        self.slacks = Program(map(slack, closed))
        self.shifts = [f"#shift {at}" for at in range(len(closed))]  # the multipliers, over the stiffness
        total = stage.loss
        for condition, shift in zip(closed, self.shifts, strict=True):
            excess = sp.Symbol(shift) - slack(condition)
            total += STIFFNESS * Indicator(relation(sp.Ge, excess, 0)) * Group(excess) ** 2 / 2
        domain = tuple(each for each in stage.domain if each not in closed)
        self.relaxed = Loss(with_derivatives_of(total, replace(stage, domain=domain)), loss.size)
        self.relaxed.data += self.shifts

    def room(self, summed: SummedLoss, point: Any) -> Any:
        """The slack of each condition in each row."""
        return np.array([np.full(summed.n, each) for each in self.slacks(summed.at(point))])

    def is_touched(self, summed: SummedLoss, point: Any) -> bool:
        """A slack that is the same in all rows has no usual size, so it is taken as it is."""
        room = self.room(summed, point)
        return bool((room.min(1) <= ON_EDGE * np.where(np.ptp(room, axis=1) > 0, room.mean(1), 1)).any())

    def minimum(self, summed: SummedLoss, point: Any) -> Minimum:
        """From a point at which the loss has a value."""
        units = np.abs(self.room(summed, point)).mean(1, keepdims=True)
        margins, units = MARGIN * units, np.where(units > 0, units, 1)
        shifts, last = np.zeros((len(units), summed.n)), np.inf
        stiffness = 10 * summed.n / units.min() ** 2
        for _ in range(MOST_ROUNDS):
            values = {STIFFNESS.name: stiffness, **dict(zip(self.shifts, shifts + margins, strict=True))}
            relaxed = summed.with_loss(self.relaxed, values)
            point = settle(relaxed, point, summed.kinks)
            point = minimise(relaxed, Minimum(point), summed.kinks, False, noise=summed.noise).point
            room = self.room(summed, point) - margins
            error = np.abs(np.minimum(room, shifts) / units).max()
            if error < MARGIN / 2 or last / 2 < error < ON_EDGE:
                return Minimum(point)
            shifts = np.maximum(shifts - room, 0)
            if error > last / 10:
                stiffness, shifts = stiffness * 10, shifts / 10
            last = error
        raise NoMinimum(point)


def with_exact_zeros(coefficients: Any, design: Design) -> Any:
    """An edge at 0 is missed by the margin, and by rounding."""
    sizes = np.abs(coefficients) * np.sqrt(design.gram().diagonal())
    return np.where(sizes > 10 * MARGIN * sizes.max(), coefficients, 0.0)


@lru_cache(32)
def edges_of(loss: Loss) -> Edges | None:
    """None if the loss has no edge that can be reached."""
    return Edges(loss) if any(is_inequality(each) and not is_strict(each) for each in loss.stage.domain) else None
