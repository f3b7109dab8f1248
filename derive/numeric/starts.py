"""Where to start climbing. Nothing is known of the family, so the data and the bounds suggest the values to try."""

import numpy as np

from derive.algebra.quadrature import Array
from derive.numeric.newton import Rows
from derive.numeric.task import Task

DECADES = 10.0 ** np.array([-12, -8, -5, -3, -2, -1, -0.5, 0, 0.25, 0.5, 1, 1.5, 2, 3, 5, 8, 12])
SHARES = np.array([1e-3, 0.03, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97, 0.999])
MOST_POINTS = 200


def spreads(task: Task, owners: Rows) -> Array:
    """A typical distance within each array of data, of shape (owners, arrays)."""
    found = [np.ones(len(owners))]
    for values in _data(task, owners):
        distance = np.abs(values - np.median(values, axis=1, keepdims=True))
        found.append(np.where((middle := np.median(distance, axis=1)) > 0, middle, distance.mean(1)))
    return np.where((stacked := np.stack(found, 1)) > 0, stacked, 1)


def _data(task: Task, owners: Rows) -> list[Array]:
    """Sorted, and thinned to a few hundred values."""
    thinned = (
        values[owners if len(values) > 1 else 0 * owners][:, :: max(1, values.shape[1] // 2000)] for values in task.data
    )
    return [
        np.sort(values, axis=1)[:, np.unique(np.linspace(0, values.shape[1] - 1, MOST_POINTS).astype(int))]
        for values in thinned
    ]


def pools(task: Task, owners: Rows, dense: bool) -> list[Array]:
    """For each unknown, the values worth trying, of shape (owners, values), in rising order."""
    data, distances = _data(task, owners), spreads(task, owners)[:, 1:]
    typical = np.concatenate([distances, *(np.abs(values).mean(1, keepdims=True) for values in data)], 1)
    ratios = (
        (distances[:, :, None] / distances[:, None, :]).reshape(len(owners), -1)[:, :16] if len(data) > 1 else distances
    )
    sizes = np.concatenate(
        [np.tile(DECADES, (len(owners), 1)), typical, typical**2, 1 / typical, ratios, distances / 4, distances * 3], 1
    )
    places = [values if dense else values[:, :: max(1, values.shape[1] // 6)] for values in data]
    found = []
    for low, high in zip(task.lower[owners].T[:, :, None], task.upper[owners].T[:, :, None], strict=True):
        parts = [*places, low + (high - low) * SHARES, low + sizes, high - sizes]
        parts += (
            [sizes, -sizes, 0 * sizes[:, :1]] if np.any(np.isinf(low) & (high > 0) | np.isinf(high) & (low < 0)) else []
        )
        pool = np.concatenate(parts, 1)
        pool = np.where(((low < pool) & (pool < high)), pool, np.where(low == high, low, np.nan))
        pool = np.sort(pool, axis=1)
        pool = pool[:, np.isfinite(pool).any(0) | (np.arange(pool.shape[1]) == 0)]
        found.append(pool[:, np.r_[True, (np.diff(pool, axis=1) != 0).any(0)]])
    return found


def heights_at(task: Task, points: Array, owners: Rows) -> Array:
    """For points of shape (owners, tries, unknowns)."""
    heights = task.heights(points.reshape(-1, points.shape[2]), np.repeat(owners, points.shape[1])).reshape(
        points.shape[:2]
    )
    return np.where(heights == np.inf, -np.inf, heights)


def best_starts(task: Task, owners: Rows, count: int) -> tuple[Array, Rows]:
    """Up to `count` starts for each data set, and their owners."""
    options = pools(task, owners, dense=count > 1)
    if len(options) == 1:
        points = options[0][:, :, None]
        heights = heights_at(task, points, owners)
        around = np.pad(heights, ((0, 0), (1, 1)), constant_values=-np.inf)
        is_peak = (heights >= around[:, :-2]) & (heights >= around[:, 2:])
        is_peak[:, 1:] |= is_peak[:, :-1].copy() & (count > 1) & (len(owners) == 1)  # a sharp peak may hide beside one
        return _highest(points, np.where(is_peak, heights, -np.inf), owners, count)
    random = np.random.default_rng(0)
    tries = 60 * len(options) if count == 1 else min(40 * count * len(options), 4000)
    points = np.stack([_drawn(pool, random.random(tries)) for pool in options], 2)
    heights = heights_at(task, points, owners)
    order = np.argsort(-heights, axis=1)[
        :, np.unique(np.geomspace(1, max(1, tries // 8), count).astype(int) - 1 + np.arange(count))
    ]
    points = np.take_along_axis(points, order[:, :, None], 1)
    points[:, 0] = _swept(task, points[:, 0], options, owners)
    return _highest(points, heights_at(task, points, owners), owners, count)


def _drawn(pool: Array, shares: Array) -> Array:
    return np.take_along_axis(pool, (shares * np.isfinite(pool).sum(1, keepdims=True)).astype(int), 1)


def _swept(task: Task, point: Array, options: list[Array], owners: Rows) -> Array:
    """Improve one unknown at a time, twice over."""
    for place, pool in [*enumerate(options)] * 2:
        points = np.repeat(point[:, None], 1 + pool.shape[1], 1)
        points[:, 1:, place] = pool
        point = points[np.arange(len(owners)), heights_at(task, points, owners).argmax(1)]
    return point


def _highest(points: Array, heights: Array, owners: Rows, count: int) -> tuple[Array, Rows]:
    order = np.argsort(-heights, axis=1, kind="stable")[:, :count]
    kept = np.take_along_axis(heights, order, 1) > -np.inf
    kept[:, 0] = True
    return np.take_along_axis(points, order[:, :, None], 1)[kept], np.broadcast_to(owners[:, None], kept.shape)[kept]
