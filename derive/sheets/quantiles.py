"""The quantiles from which students' data are drawn.

They are read off a grid, and a finer grid would round some of them differently. So this grid belongs to the sheets
alone and must never change, whereas the quadrature of the derivations is free to improve.
"""

from collections.abc import Callable, Iterable

import numpy as np
import sympy as sp
from numpy.typing import NDArray

from derive.algebra.evaluate import Values, evaluate, evaluate_log
from derive.algebra.terms import find, slack
from derive.errors import DataError
from derive.model.distributions import Distribution
from derive.model.names import base_of

Array = NDArray[np.float64]

STEP = 1 / 24
STEPS = np.arange(-4.2, 4.2, STEP)[:, None, None]
REACH = np.exp(np.pi * np.sinh(STEPS) / 2)
WIDTHS = REACH * np.pi * np.cosh(STEPS) / 2 * STEP
WHOLE_NUMBERS, ZOOMS = 1500, 10


def distribution(law: Distribution, values: Values, count: int) -> list[tuple[Array, Array]]:
    """For each observation, rising points and their masses, up to a factor."""
    points, weights = _grid(law, values)
    logs = evaluate_log(law.density, {**values, law.variable: points}, 3)
    logs = np.where((weights > 0) & np.isfinite(logs), logs, -np.inf)
    masses = np.exp(logs - logs.max(0)) * weights
    if not np.isfinite(masses).all():
        raise DataError(f"{base_of(law.variable)} has no distribution at the values drawn")
    points, masses = (np.broadcast_to(each, (len(points), count, 1))[:, :, 0].T for each in (points, masses))
    return list(zip(points, masses, strict=True))


def quantile(points: Array, masses: Array, share: float, is_discrete: bool) -> float:
    below = np.cumsum(masses)
    if is_discrete:
        return float(points[np.searchsorted(below, share * below[-1])])
    return float(np.interp(share * below[-1], (below - masses / 2)[masses > 0], points[masses > 0]))


def _grid(law: Distribution, values: Values) -> tuple[Array, Array]:
    """Points and weights of shape (points, n or 1, 1), split at the peak and at the kinks."""
    x = law.variable
    if law.table:
        points = np.array([float(value) for value, _ in law.table])[:, None, None]
        return points, np.ones_like(points)

    def height(points: Array) -> Array:
        return evaluate_log(law.density, {**values, x: points}, 3) + np.zeros_like(points)

    lower, upper = np.broadcast_arrays(*_ends(x, law.support, values))
    lower, peak, upper = np.broadcast_arrays(lower, _peak(height, lower, upper), upper)
    if law.discrete:
        points, weights = _whole_numbers(lower, peak, upper)
    else:
        turns = [node.args[0] for node in find(law.density, sp.Abs)]
        turns += [node.lhs - node.rhs for node in find(law.density, sp.Rel)]
        kinks = [np.clip(np.nan_to_num(_root_and_slope(turn, x, values)[0]), lower, upper) for turn in turns]
        cuts = np.sort(np.broadcast_arrays(lower, peak, upper, *kinks), axis=0)
        points, weights = map(np.concatenate, zip(*map(_nodes, cuts[:-1], cuts[1:]), strict=True))
    for condition in law.support:
        weights = weights * evaluate(condition, {**values, x: points}, 3)
    return points, weights


def _whole_numbers(lower: Array, peak: Array, upper: Array) -> tuple[Array, Array]:
    start = np.ceil(np.maximum(lower, np.minimum(peak - WHOLE_NUMBERS / 3, upper - WHOLE_NUMBERS + 1)))
    count = int(np.clip(np.nan_to_num(np.max(upper - start) + 1), 1, WHOLE_NUMBERS))
    points = start + np.arange(count, dtype=float)[:, None, None]
    return points, (points <= upper).astype(float)


def _nodes(lower: Array, upper: Array) -> tuple[Array, Array]:
    """Double-exponential nodes and weights. One of the ends may be infinite."""
    width, share = upper - lower, REACH**2 / (1 + REACH**2)
    inside = np.where(REACH < 1, lower + width * share, upper - width / (1 + REACH**2))
    points = np.where(np.isinf(upper), lower + REACH, np.where(np.isinf(lower), upper - REACH[::-1], inside))
    finite = 2 * width * WIDTHS * REACH / (1 + REACH**2) ** 2
    weights = np.where(np.isinf(upper), WIDTHS, np.where(np.isinf(lower), WIDTHS[::-1], finite))
    return points, np.where((lower < points) & (points < upper), weights, 0)


def _peak(height: Callable[[Array], Array], lower: Array, upper: Array) -> Array:
    best, top = np.clip(0.0, lower, upper), -np.inf
    for _ in range(ZOOMS):
        points = np.concatenate([_nodes(lower, best)[0][::3], _nodes(best, upper)[0][::3]])
        heights = np.where((lower < points) & (points < upper), np.nan_to_num(height(points), nan=-np.inf), -np.inf)
        best = np.take_along_axis(np.broadcast_to(points, heights.shape), heights.argmax(0)[None], 0)[0]
        lower, upper = np.broadcast_to(lower, best.shape), np.broadcast_to(upper, best.shape)
        gain, top = heights.max(0) - top, heights.max(0)
        if not np.any(gain > 0.1):
            break
    return best


def _ends(x: sp.Expr, support: Iterable[sp.Basic], values: Values) -> tuple[Array, Array]:
    lower, upper = np.full((1, 1), -np.inf), np.full((1, 1), np.inf)
    for condition in support:
        root, slope = _root_and_slope(slack(condition), x, values)
        lower = np.where(slope > 0, np.maximum(lower, root), lower)
        upper = np.where(slope < 0, np.minimum(upper, root), upper)
    return lower, upper


def _root_and_slope(expr: sp.Expr, x: sp.Expr, values: Values) -> tuple[Array, Array]:
    """nan unless the expression is linear in x."""
    at_0, at_1, at_3 = (evaluate(expr, {**values, x: np.float64(point)}, 2) for point in (0, 1, 3))
    slope = np.where(np.abs(at_3 - 3 * at_1 + 2 * at_0) <= 1e-9 * np.abs(at_1 - at_0), at_1 - at_0, np.nan)
    return -at_0 / slope, np.where(np.isfinite(slope), slope, np.nan)
