"""Newton's method in a box, safeguarded, for many points at once. Each row is one start in one data set."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

from derive.algebra.quadrature import Array

Rows = NDArray[np.intp]
Mask = NDArray[np.bool_]
Derivatives = Callable[[Array, Rows], tuple[Array, Array, Array]]  # points -> values, gradients, Hessians
MAX_STEPS = 300
NEGLIGIBLE = 1e-9  # a gain in the objective
SINGULAR = 1e-13  # a curvature, as a share of those along the axes
PATIENCE = 30  # trials without a gain


class End(IntEnum):
    CONVERGED = 0
    UNBOUNDED = 1  # still gaining, all but at an edge
    ENDLESS = 2  # the gains died away, but not at a peak
    FLAT = 3  # the same, and nowhere did the objective curve down in every direction
    STUCK = 4
    IMPOSSIBLE = 5
    CROWDED = 6  # a peak, but among so many that it may not be the highest


@dataclass
class Climb:
    points: Array  # (rows, unknowns)
    values: Array
    ends: NDArray[np.int_]
    spreads: Array  # (rows, unknowns, unknowns): the inverse of the curvature


@dataclass
class _Climbers:
    """The rows that are still climbing."""

    rows: Rows
    point: Array
    value: Array
    gradient: Array
    hessian: Array
    lower: Array
    upper: Array
    walls: Mask  # edges at which the formula has no value are only approached
    length: Array  # of the next trial, in Newton steps
    stalled: Array
    last_gain: Array  # before the last move, if that was one whole Newton step; otherwise nan
    last_volume: Array
    was_definite: Mask

    def kept(self, rows: Mask) -> "_Climbers":
        return _Climbers(*(values[rows] for values in vars(self).values()))


@dataclass
class _Step:
    move: Array
    gain: Array  # twice what the move promises
    definite: Mask  # the objective curves down in every free direction
    volume: Array  # the logarithm of the curvature's determinant
    spread: Array


def climb(derivatives: Derivatives, start: Array, lower: Array, upper: Array) -> Climb:
    """A step is cut at the box, and shortened until it gains. No row counts as converged until it has."""
    count, width = start.shape
    value, gradient, hessian = derivatives(start, np.arange(count))
    ends = np.where(np.isfinite(value), End.STUCK, End.IMPOSSIBLE)
    result = Climb(start.copy(), np.where(np.isnan(value), -np.inf, value), ends, np.zeros((count, width, width)))
    box, unknown = np.broadcast_arrays(lower, upper, start)[:2], np.full(count, np.nan)
    history = np.zeros(start.shape, bool), np.ones(count), np.zeros(count), unknown, unknown, np.zeros(count, bool)
    now = _Climbers(np.arange(count), start, value, gradient, hessian, box[0], box[1], *history)
    now = now.kept(_is_sound(value, gradient, hessian))
    for turn in range(MAX_STEPS):
        if not len(now.rows):
            break
        edge = np.where(now.gradient > 0, now.upper, now.lower)
        room, first_room = abs(edge - now.point), abs(edge - start[now.rows])
        at_wall = now.walls & (room < 1e-3 * first_room) & _levels_off(now, room)
        held = ((room == 0) & (now.gradient != 0)) | (now.lower == now.upper) | at_wall
        step = _newton_step(now.gradient, now.hessian, held)
        now.was_definite |= step.definite
        done = _has_converged(now, step)
        unbounded = ((room < 1e-14 * first_room) & (room * abs(now.gradient) > 1e-6)).any(1)
        over = done | unbounded | (now.stalled > PATIENCE) | (step.gain < 1e-30) | (turn == MAX_STEPS - 1)
        if over.any():
            level = np.where(step.gain > 1e-3, End.STUCK, np.where(now.was_definite, End.ENDLESS, End.FLAT))
            peak = np.where(at_wall, edge, np.clip(now.point + step.move, now.lower, now.upper))
            rows = now.rows[over]
            result.ends[rows] = np.where(done, End.CONVERGED, np.where(unbounded, End.UNBOUNDED, level))[over]
            result.points[rows] = np.where(done[:, None], peak, now.point)[over]
            result.values[rows], result.spreads[rows] = now.value[over], step.spread[over]
            now, step = now.kept(~over), _Step(*(values[~over] for values in vars(step).values()))
        if len(now.rows):
            now = _tried(now, step, derivatives)
    return result


def _is_sound(value: Array, gradient: Array, hessian: Array) -> Mask:
    return np.isfinite(value + np.einsum("ri->r", gradient) + np.einsum("rij->r", hessian))


def _levels_off(now: _Climbers, room: Array) -> Mask:
    """Whether the objective rises all the way to the edge, by no more than a negligible amount."""
    slope = abs(now.gradient)
    return (room * slope < NEGLIGIBLE) & (room * abs(np.einsum("rii->ri", now.hessian)) < slope)


def _has_converged(now: _Climbers, step: _Step) -> Mask:
    """At a true peak the curvature settles. On a slope that levels off it keeps changing as the gains die away."""
    is_last_digit = (abs(step.move) <= 1e-15 * abs(now.point)).all(1) & (step.gain < 1e-3)
    is_settled = (abs(step.volume - now.last_volume) < 0.05) & (step.gain < NEGLIGIBLE + 1e-15 * abs(now.value))
    is_exact = (step.gain**3 <= 1e-19 * now.last_gain**2) | (step.gain > 0.3 * now.last_gain)  # or down to rounding
    return step.definite & (is_last_digit | (is_settled & is_exact))


def _tried(now: _Climbers, step: _Step, derivatives: Derivatives) -> _Climbers:
    """The climbers after one trial each: moved if it gained, and with the length of the next."""
    low, high = (np.where(now.walls, now.point + 0.9 * (end - now.point), end) for end in (now.lower, now.upper))
    wanted = now.point + now.length[:, None] * step.move
    trial = np.clip(wanted, low, high)
    value, gradient, hessian = derivatives(trial, now.rows)
    sound, rise, is_whole = _is_sound(value, gradient, hessian), value - now.value, (now.length == 1) & step.definite
    rounding = 1e-7 * (1 + abs(now.value))  # a gain this small cannot be confirmed, so the derivatives are trusted
    better = sound & (rise >= -rounding * (is_whole & (step.gain < rounding))) & (trial != now.point).any(1)
    walls = ~sound[:, None] & ((trial == now.lower) | (trial == now.upper)) & (trial != now.point) & ~now.walls
    is_short = (now.length >= 1) & (np.einsum("ri,ri->r", gradient, trial - now.point) > 0.2 * step.gain)
    shorter = np.where(walls.any(1), now.length, _shortened(now, step, low, high))
    is_newton = np.where(is_whole & (trial == wanted).all(1), 1, np.nan)
    stalls = np.where((trial == now.point).all(1), PATIENCE, np.where(better | (step.gain > 1e-6), 1, 3))
    return replace(
        now,
        point=np.where(better[:, None], trial, now.point),
        value=np.where(better, value, now.value),
        gradient=np.where(better[:, None], gradient, now.gradient),
        hessian=np.where(better[:, None, None], hessian, now.hessian),
        walls=now.walls | walls,
        length=np.where(better, np.where(is_short, 2 * now.length, np.minimum(1, 10 * now.length**0.5)), shorter),
        stalled=np.where(better & (rise > np.minimum(rounding, 1e-4)), 0, now.stalled + stalls),
        last_gain=np.where(better, step.gain * is_newton, now.last_gain),
        last_volume=np.where(better, step.volume * is_newton, now.last_volume),
    )


def _shortened(now: _Climbers, step: _Step, low: Array, high: Array) -> Array:
    """Ever more sharply, but with one trial that just reaches the box, or else an edge would never be reached."""
    length = np.where(now.length > 1, 1, now.length * np.clip(now.length * 10, 1e-6, 0.3))
    shares = (np.where(step.move > 0, high, low) - now.point) / step.move
    to_edge = (1 + 1e-12) * np.where(shares > 0, shares, np.inf).min(1)
    return np.where(to_edge < 0.99 * now.length, np.maximum(to_edge, length), length)


def _newton_step(gradient: Array, hessian: Array, held: Mask) -> _Step:
    """Where the objective does not curve down, the curvature is taken by its size: the step still goes uphill."""
    free = ~held[:, :, None] & ~held[:, None, :]
    gradient, curvature = np.where(held, 0, gradient), np.where(free, -hessian, np.eye(held.shape[1]))
    scale = np.sqrt(abs(np.einsum("rii->ri", curvature)))
    scale = np.where(scale > 1e-150, scale, np.maximum(np.sqrt(abs(gradient)), 1e-150))
    scaled = curvature / scale[:, :, None] / scale[:, None, :]
    inverse, pivots = _inverted(scaled)
    definite = pivots.min(0) > SINGULAR
    if not definite.all():
        sizes, axes = np.linalg.eigh(np.clip(np.nan_to_num(scaled[~definite]), -1e100, 1e100))
        inverse[~definite] = axes / np.maximum(abs(sizes), SINGULAR)[:, None, :] @ axes.transpose(0, 2, 1)
    spread = inverse / scale[:, :, None] / scale[:, None, :] * free
    move = np.einsum("rij,rj->ri", spread, gradient)
    volume = np.log(pivots * scale.T**2).sum(0)
    return _Step(move, np.einsum("ri,ri->r", gradient, move), definite, volume, spread)


def _inverted(matrices: Array) -> tuple[Array, Array]:
    """By Gauss-Jordan elimination on all at once. Every pivot is positive if a matrix is positive definite."""
    work, pivots = matrices.transpose(1, 2, 0).copy(), []
    for place in range(len(work)):
        column = work[place].copy()
        pivots.append(pivot := column[place])
        work -= column[:, None] * (column / pivot)
        work[place] = work[:, place] = column / pivot
        work[place, place] = -1 / pivot
    return -work.transpose(2, 0, 1), np.array(pivots)
