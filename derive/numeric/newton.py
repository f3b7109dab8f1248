"""Newton's method in a box, safeguarded, for many points at once. Each row is one start in one data set."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array

Rows = NDArray[np.intp]
Derivatives = Callable[[Array, Rows], tuple[Array, Array, Array]]  # points -> heights, gradients, Hessians
MAX_STEPS = 400
NEGLIGIBLE = 1e-9  # a gain in the objective


class End(IntEnum):
    CONVERGED = 0
    UNBOUNDED = 1
    ENDLESS = 2
    FLAT = 3
    STUCK = 4
    IMPOSSIBLE = 5


@dataclass
class Climb:
    points: Array  # (rows, unknowns)
    heights: Array
    ends: NDArray[np.int_]
    spreads: Array  # (rows, unknowns, unknowns): the inverse of the curvature


def climb(derivatives: Derivatives, start: Array, lower: Array, upper: Array) -> Climb:
    """A step is cut at the box, and shortened until it gains. No row counts as converged until it has."""
    count, width = start.shape
    point = start.copy()
    height, gradient, hessian = derivatives(point, np.arange(count))
    result = Climb(
        point, np.where(np.isnan(height), -np.inf, height), np.full(count, End.STUCK), np.zeros((count, width, width))
    )
    result.ends[~np.isfinite(height)] = End.IMPOSSIBLE
    length, last_step, last_gain = np.ones(count), np.full_like(point, np.nan), np.full(count, np.nan)
    walls = np.zeros((count, width), bool)  # edges at which the formula has no value are only approached
    approaches = np.zeros(count, int)
    rows = np.flatnonzero(np.isfinite(height) & np.isfinite(gradient).all(1) & np.isfinite(hessian).all((1, 2)))
    for _ in range(MAX_STEPS):
        if not len(rows):
            break
        here, low, high = point[rows], lower[rows], upper[rows]
        edge = np.where(gradient[rows] > 0, high, low)
        room = np.abs(edge - here)
        at_wall = (
            walls[rows]
            & (room * np.abs(gradient[rows]) < 100 * NEGLIGIBLE)
            & (approaches[rows] >= 3)[:, None]
            & (room * np.abs(np.einsum("rii->ri", hessian[rows])) < np.abs(gradient[rows]))
        )
        held = (room == 0) | (low == high) | at_wall
        step, gain, definite, spread = _newton_step(gradient[rows], hessian[rows], held)
        tiny = np.abs(step) <= 1e-10 * np.abs(here)
        shrinking = (
            (np.abs(step) <= 1e-5 * np.abs(here)) | (np.abs(step) <= 0.02 * np.abs(last_step[rows])) | (step == 0)
        )
        done = definite & (
            tiny.all(1)
            | (
                shrinking.all(1)
                & (gain < NEGLIGIBLE + 1e-15 * np.abs(result.heights[rows]))
                & ~(gain > 0.01 * last_gain[rows])
            )
        )
        point[rows[done]] = np.where(at_wall, edge, np.clip(here + step, low, high))[done]
        result.ends[rows[done]], result.spreads[rows] = End.CONVERGED, spread
        failed = ~done & (
            (length[rows] < 1e-18) | (approaches[rows] > 40) | (np.abs(here).max(1) > 1e150) | (tiny.all(1) & ~definite)
        )
        result.ends[rows[failed & ~definite & (gain < NEGLIGIBLE)]] = End.FLAT
        result.ends[rows[failed & (approaches[rows] > 8)]] = End.UNBOUNDED
        going = ~done & ~failed
        rows, here, low, high, step, gain = (each[going] for each in (rows, here, low, high, step, gain))
        if not len(rows):
            break
        near_low, near_high = (np.where(walls[rows], here + 0.9 * (end - here), end) for end in (low, high))
        wanted = here + length[rows, None] * step
        trial = np.clip(wanted, near_low, near_high)
        new_height, new_gradient, new_hessian = derivatives(trial, rows)
        sound = np.isfinite(new_height) & np.isfinite(new_gradient).all(1) & np.isfinite(new_hessian).all((1, 2))
        rounding = 1e-13 * np.abs(result.heights[rows]) + 1e-7 * (gain < 1e-6) * (length[rows] == 1)
        better = sound & (new_height >= result.heights[rows] - rounding) & (trial != here).any(1)
        new_walls = ~sound[:, None] & ((trial == low) | (trial == high)) & (trial != here) & ~walls[rows]
        walls[rows] |= new_walls
        length[rows] = np.where(
            better, 1, np.where(new_walls.any(1), length[rows], length[rows] * np.where(length[rows] > 0.01, 0.3, 0.05))
        )
        moved = rows[better]
        approaches[moved] = np.where(
            (walls[rows] & (trial != wanted)).any(1)[better],
            approaches[moved] + 1,
            approaches[moved] * (gain[better] < 1e-3),
        )
        point[moved], result.heights[moved] = trial[better], new_height[better]
        gradient[moved], hessian[moved] = new_gradient[better], new_hessian[better]
        last_step[moved], last_gain[moved] = step[better], gain[better]
    ran_off = (
        (result.ends >= End.FLAT)
        & (result.ends != End.IMPOSSIBLE)
        & (np.abs(point) > 5 * np.abs(start) + 1e-300).any(1)
        & (np.abs(last_gain) < 1e-3)
    )
    result.ends[ran_off & (result.ends == End.STUCK)] = End.ENDLESS
    return result


def _newton_step(
    gradient: Array, hessian: Array, held: NDArray[np.bool_]
) -> tuple[Array, Array, NDArray[np.bool_], Array]:
    """The step, the gain that it promises, whether the objective curves down in every free direction, and the spread.

    Where it does not, the curvature is taken by its size, so that the step still goes uphill.
    """
    free = ~held
    gradient = np.where(free, gradient, 0)
    curvature = np.where(free[:, :, None] & free[:, None, :], -hessian, np.eye(held.shape[1]))
    scale = np.sqrt(np.abs(np.einsum("rii->ri", curvature)))
    scale = np.where(scale > 1e-150, scale, np.maximum(np.sqrt(np.abs(gradient)), 1e-150))
    scaled = curvature / scale[:, :, None] / scale[:, None, :]
    if held.shape[1] == 1:
        sizes, axes = scaled[:, 0], np.ones_like(scaled)
    else:
        sizes, axes = np.linalg.eigh(np.nan_to_num(scaled, posinf=1e300, neginf=-1e300))
    axes = axes / scale[:, :, None]
    spread = np.einsum("rik,rk,rjk->rij", axes, 1 / np.maximum(np.abs(sizes), 1e-13), axes) * (
        free[:, :, None] & free[:, None, :]
    )
    step = np.einsum("rij,rj->ri", spread, gradient)
    return step, np.einsum("ri,ri->r", gradient, step), sizes[:, 0] > 1e-13, spread
