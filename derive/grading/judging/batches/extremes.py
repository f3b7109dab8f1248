"""Data that reach the rare branches of an estimator or an answer. They must be possible, but need not be likely."""

from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.quadrature import Array
from derive.algebra.terms import find
from derive.grading.judging.constants import constants_in
from derive.grading.judging.key import Values
from derive.model.landmarks import formulas_of, scales_of
from derive.model.model import Model
from derive.model.names import base_of

LADDER = [10.0**power for power in (-9, -6, -4, -2, -1, 0, 0, 1, 2, 4, 6, 9)]
COPIES = 10
CROSSINGS = 4  # of each test
DISTANCES = np.outer([1, -1], 10.0 ** -np.arange(1, 12)).ravel()


def placed(random: np.random.Generator, shape: tuple[int, ...], marks: Array, scales: list[float]) -> Array:
    """In each point, values at some scale around one of its marks, or on one side of it."""
    count = shape[-1]
    centre = marks[random.integers(len(marks), size=count), np.arange(count)] * (random.random(count) < 0.65)
    width = np.where(
        (random.random(count) < 0.5) & (centre != 0),
        np.abs(centre) * random.choice([1e-6, 1e-4, 1e-2, 0.1, 1], count),
        np.maximum(random.choice(scales, count), 1e-7 * np.abs(centre)),
    )
    offsets = random.standard_normal(shape) * np.exp(random.choice([0, 0, 2], count) * random.standard_normal(shape))
    side = random.choice([0, 0, 1, 1, 1, -1], count)
    return centre + width * np.where(side == 0, offsets, side * np.abs(offsets))


def marks_of(constants: Iterable[float]) -> list[float]:
    """Each constant, the middle between each two, and a place beyond the last. Most data are positive."""
    own = sorted({1.0, *constants})
    places = [*own, *((low + high) / 2 for low, high in pairwise(own)), 3 * own[-1]]
    return [*places, *places, *(-place for place in places)]


def with_other_data(model: Model, values: Values, count: int, constants: list[float]) -> Values:
    """The points as they are, and then several times with other data, of which some leave the support."""
    random, drawn, count = np.random.default_rng(0), count, COPIES * count
    values = {name: each if name in model.sizes.values() else np.tile(each, COPIES) for name, each in values.items()}
    formulas, columns = formulas_of(model), [*model.data, *model.singles]
    scales = [*LADDER, *scales_of(formulas, constants)]
    fixed = [np.full(count, mark) for mark in marks_of([*constants_in(formulas), *constants])]
    marks = np.array([*fixed, *(values[name] + np.zeros(count) for name in model.known for _ in range(4))])
    # Chance would seldom put all the data just inside a bound, so the largest constants each have their turn.
    beside = np.repeat(constants_in(formulas)[::-1][: drawn // 4], 4)
    distances = beside * np.resize([-0.02, 0.02, -0.2, 0.2], len(beside))
    moved = dict(values)
    for column in columns:
        old = values[base_of(column)]
        if column in model.choices:
            options = np.array([float(option) for option in model.choices[column]])
            bounds = np.cumsum(random.dirichlet(np.full(len(options), 0.4), count), 1)[:, :-1]
            new = options[(random.random(old.shape)[..., None] > bounds).sum(-1)]
        else:
            new = placed(random, old.shape, marks, scales)
            new[..., drawn : drawn + len(beside)] = beside + distances * random.uniform(
                0, 1, (*old.shape[:-1], len(beside))
            )
            new = np.round(new) + 0 if column in model.integers else new
        is_moved = (np.arange(count) >= drawn) & (random.random(count) < (1 if len(columns) == 1 else 0.6))
        moved[base_of(column)] = np.where(is_moved, new, old)
    return moved


def near_crossings(
    model: Model, values: Values, count: int, outcomes: Callable[[Values, int], Array]
) -> tuple[Values, int]:
    """Sample points on both sides of where a test changes sign, and their number.

    The data of one point move in a line to those of the next, and bisection finds the crossing.
    """
    columns = [*model.data, *model.singles]
    real = [column for column in columns if column not in model.integers and column not in model.choices]
    sizes = {size: values[size] for size in model.sizes.values()}

    def along(starts: Any, shares: Any) -> Values:
        moved = {name: values[name][..., starts] for name in (*map(base_of, columns), *model.known, *model.sought)}
        for column in real or columns:
            name = base_of(column)
            start, end = moved[name], values[name][..., (starts + 1) % count]
            turns = np.linspace(0, 1, len(start), endpoint=False)[:, None] if start.ndim > 1 else 0.5
            if column in model.choices:
                moved[name] = np.where(turns < shares, end, start)
            elif column in model.integers:  # the rows take turns, so that the total moves in small steps
                moved[name] = np.floor(start + shares * (end - start) + turns)
            else:
                moved[name] = start + shares * (end - start)
        return moved | sizes

    first, last = (np.sign(outcomes(along(np.arange(count), share), count)) for share in (0, 1))
    crosses = first * last < 0
    tests, starts = np.nonzero(crosses & (np.cumsum(crosses, 1) <= CROSSINGS))
    shares = np.zeros(len(starts))
    for step in 0.5 ** np.arange(1, 42) if len(starts) else ():
        signs = np.sign(outcomes(along(starts, shares + step), len(starts))[tests, np.arange(len(starts))])
        shares += step * (signs == first[tests, starts])
    near = np.clip(shares[:, None] + DISTANCES, 0, 1).ravel()
    return along(np.repeat(starts, len(DISTANCES)), near), len(near)


def resized(model: Model, values: Values, sizes: Mapping[sp.Symbol, int], count: int) -> Values:
    """The first points, with their first rows. A larger sample repeats rows."""
    moved = {name: value[..., :count] for name, value in values.items()}
    for entry in find(sp.Tuple(*model.data), Entry):
        column = moved[entry.base]
        moved[entry.base] = column[np.arange(sizes[model.sizes[entry.indices[0]]]) % len(column)]
    return moved | {size: np.full(1, float(rows)) for size, rows in sizes.items()}
