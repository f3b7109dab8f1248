"""Certificates that a regression has no estimate: a direction along which no row's loss rises and some row's falls.

Separated classes and a group of zero counts are the usual cases. A linear program finds the direction.
"""

from typing import Any

import numpy as np

from derive.numeric.inputs import is_sparse
from derive.numeric.kernels.linear.design import Design
from derive.numeric.kernels.linear.loss import ROUNDING, SummedLoss
from derive.numeric.kernels.linear.penalties import Penalties

SIZES = np.array([0.01, 0.1, 0.3, 0.6, 1, 1.5, 2, 3, 5, 8, 13, 20, 40, 100, 1e3, 1e6, 1e12, 1e30])
PREDICTORS = np.concatenate([-SIZES[::-1], [0], SIZES])
ROWS_A_ROUND, MOST_ROUNDS = 500, 60  # of the linear program, which takes in the rows that its last answer broke
LEVEL, CLEAR = 1e-13, 1e-9  # a row's margin, beside the sizes of its terms


def of_regression(summed: SummedLoss) -> Any:
    """The direction, or None."""
    may_rise, may_fall = _free_moves(summed)
    if not (may_rise ^ may_fall).any():
        return None
    x = _table(summed.design)
    margins = _stacked([x[~may_fall], -x[~may_rise]])
    return _direction(margins, *_reach(summed.penalties, summed.width))


def of_softmax(design: Design, is_seen: Any, penalties: Penalties | None) -> Any:
    """No class that was seen in a row may lose on another. The direction has one row a class."""
    from scipy.sparse import csr_array, kron

    count = is_seen.shape[1]
    x, unit = csr_array(_table(design)), np.eye(count)
    pairs = [(own, other) for own in range(count) for other in range(count) if own != other]
    if not pairs:
        return None
    margins = _stacked([kron(unit[[own]] - unit[[other]], x[is_seen[:, own]]) for own, other in pairs])
    found = _direction(margins, *(np.tile(side, count) for side in _reach(penalties, design.width)))
    return None if found is None else found.reshape(count, -1)


def _free_moves(summed: SummedLoss) -> tuple[Any, Any]:
    """For each row, whether its loss never rises as the predictor goes up; and as it goes down."""
    loss, others = summed.loss, np.array(summed.loss.stage.inside[1:])
    rises, falls = np.zeros(summed.n, bool), np.zeros(summed.n, bool)
    for factor in (1, 0.01, 100) if len(others) else (1,):
        values = summed.values | dict(zip(loss.variables[1:], factor * others, strict=True))
        least, most = np.full(summed.n, np.inf), np.full(summed.n, -np.inf)
        for eta in PREDICTORS:
            here, bulk = loss.within_domain(values | {loss.variables[0]: eta})
            rounding = np.nan_to_num(ROUNDING * bulk, posinf=0)
            rises |= here - rounding > least
            falls |= here + rounding < most
            least, most = np.fmin(least, here + rounding), np.fmax(most, here - rounding)
    # A loss that is not convex may move between the points tried, so only a convex one is trusted to be level.
    is_unknown = ~(rises | falls) & (not loss.stage.is_convex)
    return ~(rises | is_unknown), ~(falls | is_unknown)


def _reach(penalties: Penalties | None, width: int) -> tuple[Any, Any]:
    """The range of each entry of the direction: it cannot move against a prior or towards a bound."""
    if penalties is None:
        return -np.ones(width), np.ones(width)
    down = up = ~penalties.is_penalised & (penalties.linear == 0)
    if penalties.kinks:
        down, up = down & np.isinf(penalties.kinks.lower), up & np.isinf(penalties.kinks.upper)
    return -1.0 * down[:width], 1.0 * up[:width]


def _table(design: Design) -> Any:
    if not is_sparse(design.x):
        return design.full()
    from scipy.sparse import hstack

    ones = np.ones((design.x.shape[0], int(design.has_ones)))
    return hstack([ones, design.x], format="csr", dtype=float)


def _stacked(tables: list[Any]) -> Any:
    from scipy.sparse import vstack

    return vstack(tables, format="csr") if is_sparse(tables[0]) else np.vstack(tables)


def _direction(margins: Any, lower: Any, upper: Any) -> Any:
    """Some d within the bounds with margins @ d >= 0, and not all 0. Whatever the solver says is checked here."""
    from scipy.optimize import linprog
    from scipy.sparse import diags_array

    if not (upper > lower).any():
        return None
    sizes = np.asarray(abs(margins).sum(0)).ravel() / margins.shape[0]
    units = 2.0 ** -np.round(np.log2(np.where(sizes > 0, sizes, 1)))  # powers of two round nothing
    margins = margins @ diags_array(units)
    gain, bounds = np.asarray(margins.sum(0)).ravel(), np.column_stack([lower, upper])
    rows = np.arange(0, margins.shape[0], 1 + margins.shape[0] // ROWS_A_ROUND)
    for _ in range(MOST_ROUNDS):
        options = {"primal_feasibility_tolerance": 1e-10}
        found = linprog(-gain, -margins[rows], np.zeros(len(rows)), bounds=bounds, options=options).x
        if found is None:
            return None
        found[np.abs(found) < LEVEL] = 0
        shares = margins @ found / (abs(margins) @ np.abs(found) + 1e-300)
        if shares.min() >= -LEVEL:
            return found * units if shares.max() > CLEAR else None
        broken = np.setdiff1d(np.flatnonzero(shares < -LEVEL), rows)
        if not len(broken):
            return None
        rows = np.append(rows, broken[np.argsort(shares[broken])[:ROWS_A_ROUND]])
    return None
