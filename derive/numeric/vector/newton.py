"""Newton's method for one point with many entries. `numeric.newton` is for many points with few."""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv, dpotrf

from derive.numeric.vector.lasso import Kinks

Objective = Callable[[Any, int], tuple[float, Any, Any]]  # point, stride -> value, gradient, Hessian
MAX_STEPS, MAX_EVALUATIONS = 300, 500
SINGULAR = 1e-13  # a pivot of the Hessian, beside its diagonal at the start
TOLERANCE, STALLED = 2e-8, 1e-5  # steps, beside the point; one that is small and no longer shrinks is rounding


class NoMinimum(Exception):
    """The curvature vanished, or the steps did not shrink."""


def minimise(
    objective: Objective,
    point: Any,
    kinks: Kinks | None = None,
    is_convex: bool = True,
    stride: int = 1,
    noise: float = 0.0,
    enough: float = 0.0,
) -> Any:
    """With a stride above 1, a Hessian from that share of the rows is used while the steps shrink fast.

    `noise` is the rounding in the objective's value, and `enough` a looser tolerance, for finding a start.
    """
    objective = _limited(objective)
    value, gradient, hessian = objective(point, stride)
    if not (math.isfinite(value) and np.isfinite(gradient).all()):
        raise NoMinimum
    first = np.abs(hessian.diagonal()) + 1e-300
    scale, floor, last = np.sqrt(first), 1e-3 * abs(value) ** 0.5, np.inf
    for count in range(MAX_STEPS):
        step, is_definite = _step(point, gradient, hessian, kinks, first, is_convex)
        size = np.inf if step is None else np.abs(step * scale).max() / (np.abs(point * scale).max() + floor + 1e-300)
        if stride > 1 and (step is None or (count > 1 and size > last / 2)):
            stride, last = 1, 0.0
            value, gradient, hessian = objective(point, stride)
            continue
        if step is None or not math.isfinite(size):
            raise NoMinimum
        error = size * size / last if count and size < last / 4 else size  # what is left after this step
        if error <= max(TOLERANCE, enough) or 0 < last / 2 < size < STALLED * is_convex:
            if is_definite and (kinks is None or is_regular(hessian, first, kinks.needed(point + step))):
                return point + step
            raise NoMinimum
        # Close to the end, a rough Hessian is kept.
        before, slope = point, gradient
        point, value, gradient, new = _search(
            objective, point, step, value, kinks, 0 if stride > 1 and size < 0.02 else stride, noise
        )
        hessian, last = hessian if new is None else new, size
        if stride > 1:
            hessian = _corrected(hessian, point - before, gradient - slope)
    raise NoMinimum


def _corrected(hessian: Any, move: Any, change: Any) -> Any:
    """The BFGS update: along the last move, the gradients give the curvature of all rows."""
    expected = hessian @ move
    if not 0 < move @ expected / 2 < move @ change < 2 * move @ expected:
        return hessian
    return hessian + np.outer(change, change) / (move @ change) - np.outer(expected, expected) / (move @ expected)


def _limited(objective: Objective) -> Objective:
    """A search that runs off into rounding noise would shorten every step many times."""
    calls = itertools.count()

    def counted(point: Any, stride: int) -> tuple[float, Any, Any]:
        if next(calls) > MAX_EVALUATIONS:
            raise NoMinimum
        return objective(point, stride)

    return counted


def settle(objective: Objective, point: Any, kinks: Kinks | None) -> Any:
    """Go downhill while that helps. This suits a loss with rounded kinks, which is nearly flat between them."""
    value, gradient, hessian = objective(point, 1)
    for _ in range(MAX_STEPS):
        first = np.abs(hessian.diagonal()) + 1e-300
        step, _ = _step(point, gradient, hessian + np.diag(1e-12 * first), kinks, first, False)
        try:
            point, lower, gradient, hessian = _search(objective, point, step, value, kinks, 1, 0.0)
        except NoMinimum:
            break
        if value - (value := lower) <= 1e-15 * abs(lower):
            break
    return point


def is_regular(hessian: Any, first: Any, among: Any) -> bool:
    if not among.any():
        return True
    root, failed = dpotrf(hessian[among][:, among], clean=0)
    return not failed and (root.diagonal() ** 2 / first[among]).min() > SINGULAR


def _step(
    point: Any, gradient: Any, hessian: Any, kinks: Kinks | None, first: Any, is_convex: bool
) -> tuple[Any, bool]:
    """The step, and whether the objective curves up. Where it need not, the curvature is taken by its size."""
    if kinks is None:
        root, step, failed = dposv(hessian, -gradient)
        if not failed and (root.diagonal() ** 2 / first).min() > SINGULAR:
            return step, True
    if not np.isfinite(hessian).all() or (is_convex and kinks is None):
        return None, False
    if not is_convex:
        scale = np.sqrt(np.outer(first, first))
        sizes, axes = np.linalg.eigh(hessian / scale)
        hessian = (axes * np.maximum(np.abs(sizes), 1e-12 * max(1, np.abs(sizes).max()))) @ axes.T * scale
    if kinks is None:
        return dposv(hessian, -gradient)[1], False
    return kinks.lowest(hessian, hessian @ point - gradient, point) - point, True


def _search(
    objective: Objective, point: Any, step: Any, value: float, kinks: Kinks | None, stride: int, noise: float
) -> tuple:
    """Shorten the step until it does not go up, beyond rounding."""
    limit = value + 1e-13 * abs(value) + noise + (kinks.height(point) if kinks else 0)
    for _ in range(60 if step is not None else 0):
        trial = point + step
        found = objective(trial, stride)
        if found[0] + (kinks.height(trial) if kinks else 0) <= limit and math.isfinite(found[0] + found[1] @ found[1]):
            return trial, *found
        step = step * 0.4
    raise NoMinimum
