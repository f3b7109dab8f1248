"""Profile and posterior intervals for the kernels whose pattern makes them cheap. Any other declines."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.errors import DataError
from derive.fitting.inner import scalar_errors, scalar_fit
from derive.fitting.intervals import APPROXIMATE_POSTERIOR, POSTERIOR, PROFILE, Ends, drop_for
from derive.fitting.profile import profile_ends
from derive.fitting.shares import share_ends
from derive.fitting.surface import Surface
from derive.numeric.data import Data
from derive.numeric.kernels.kernel import ArrayKernel, Kernel, Withheld
from derive.numeric.kernels.linear.loss import SummedLoss
from derive.numeric.kernels.linear.regression import RegressionKernel
from derive.numeric.kernels.separable.kernel import GroupsKernel
from derive.numeric.kernels.simplex import CountsKernel

MOST_CELLS = {False: 2000, True: 100}  # under MLE and under MAP
MOST_PRODUCTS = 10**9  # observations times the cube of the number of coefficients


def ends_of(kernel: Any, data: Data, level: float, is_map: bool) -> Ends:
    rules: dict[type, Any] = {CountsKernel: share_ends, GroupsKernel: _of_cells, RegressionKernel: _of_regression}
    try:
        return rules[type(kernel)](kernel, data, level, is_map) if type(kernel) in rules else {}
    except (Withheld, DataError):
        return {}


def _of_cells(kernel: GroupsKernel, data: Data, level: float, is_map: bool) -> Ends:
    """Each cell is a scalar fit. Under MLE the cells may share a scale."""
    name, *others = kernel.stage.levels[0].unknowns
    shared = [each for later in kernel.stage.levels[1:] for each in later.unknowns]
    if np.size(data.values[name]) > MOST_CELLS[is_map]:
        return {}
    if not shared:
        return _of_level(kernel, data, 0, level)
    if is_map or others or len(shared) > 1 or np.ndim(data.values[shared[0]]):
        return {}
    if (drop := _drop_in_groups(kernel, data, drop_for(level))) is None:
        return {}
    wider = math.erf(math.sqrt(drop))
    return _of_level(kernel, data, 0, wider) | _of_level(kernel, data, 1, level) if wider < 1 - 1e-9 else {}


def _drop_in_groups(kernel: GroupsKernel, data: Data, drop: float) -> float | None:
    """At a fixed scale. Two directions agree only if the shared unknown is indeed a scale."""
    if data.has_statistics:
        return _drop_at_fixed_variance(kernel, data, drop)
    if (found := kernel.stderr(data, scalar_errors)) is None:
        return None
    errors = np.asarray(found[name := kernel.stage.levels[0].unknowns[0]])

    def raised(direction: Array) -> float:
        def moved(length: float) -> Data:
            return replace(data, values=data.values | {name: data.values[name] + length * direction})

        return _drop_at_fixed_scale(kernel, moved, lambda at: kernel.each_cell(at, 1, kernel.functions[1]), drop)

    every, one = raised(errors), raised(np.where(errors == errors.max(), errors, 0))
    return one if abs(every - one) < 1e-6 * one else None


def _of_level(kernel: GroupsKernel, data: Data, at: int, level: float) -> Ends:
    names, found = kernel.stage.levels[at].unknowns, dict[tuple, Any]()

    def end(side: int, /, **inputs: Any) -> dict[str, Any]:
        if (key := tuple(np.asarray(each).tobytes() for each in inputs.values())) not in found:
            found[key] = scalar_fit(kernel.stage.levels[at].cell, **inputs).interval(level)
        return {name: found[key][name][side] for name in names}

    low, high = (kernel.each_cell(data, at, partial(end, side)) for side in (0, 1))
    return {name: (low[name], high[name], next(iter(found.values())).method) for name in names}


def _of_regression(kernel: RegressionKernel, data: Data, level: float, is_map: bool) -> Ends:
    errors, stage = kernel.stderr(data, scalar_errors), kernel.stage
    if kernel.priors.has_kinks or (kernel.priors.by_term and stage.rest):
        return {}
    point, drop, ends = kernel.terms.joined(data), drop_for(level), Ends()
    widths = [np.size(data.values[term.name]) for term in stage.part.terms]
    if stage.rest:
        drop = (_drop_at_fixed_variance if data.has_statistics else _drop_in_regression)(kernel, data, drop)
    if stage.rest and not is_map:
        rest = scalar_fit(stage.rest, **kernel.inputs_of_the_rest(data)).interval(level)
        ends = {name: (low, high, rest.method) for name, (low, high) in rest.items()}
    if kernel.squares and not stage.others:
        spreads = kernel.terms.joined(replace(data, values=errors))
        table = point[:, None] + np.outer(spreads, [-1, 1]) * np.sqrt(2 * drop)
    elif data.n * (count := len(point) + len(stage.others)) ** 3 <= MOST_PRODUCTS:
        table = profile_ends(_surface(kernel, data), np.full(count, drop))
    else:
        return ends
    method = PROFILE if not is_map else POSTERIOR if kernel.squares and not stage.rest else APPROXIMATE_POSTERIOR
    low, high = (kernel.terms.split(side, widths) for side in table[: len(point)].T)
    scalar = kernel.scalar
    for unknown, pair in zip(stage.others, table[len(point) :], strict=True):
        least, most = np.sqrt(pair) if unknown in scalar.squares else pair
        ends[scalar.own(unknown).name] = least, most, method
    return ends | {name: (low[name], high[name], method) for name in low}


def _drop_in_regression(kernel: RegressionKernel, data: Data, drop: float) -> float:
    """At a fixed scale, found by moving the first coefficient."""
    (design, offset, widths), point = kernel.terms.design(data), kernel.terms.joined(data)
    scale = kernel.priors.scale(kernel.values(data))[0]
    # Its spread with the others held. Beside a column of years, its standard error is far too long.
    unit = (scale * SummedLoss(kernel.loss, design, offset, None, data.values)(point, 1)[2][0, 0]) ** -0.5

    def moved(length: float) -> Data:
        shifted = point + length * unit * (np.arange(design.width) == 0)
        return replace(data, values=data.values | kernel.terms.split(shifted, widths))

    def refit(at: Data) -> dict[str, Any]:
        return kernel.the_rest(at, design.times(kernel.terms.joined(at)) + offset, design.width)

    return _drop_at_fixed_scale(kernel, moved, refit, drop)


def _drop_at_fixed_variance(kernel: ArrayKernel, data: Data, drop: float) -> float:
    """Statistics have no rows to refit. For normal errors, the profile is -n/2 log(sum of squares)."""
    part, family = kernel.block.part, kernel.laws[0].law.family
    if not family or family.name not in ("Normal", "LogNormal") or part.priors or part.bounds:
        raise Withheld
    return data.n / 2 * math.expm1(2 * drop / data.n)


def _drop_at_fixed_scale(
    kernel: Kernel, moved: Callable[[float], Data], refit: Callable[[Data], dict[str, Any]], drop: float
) -> float:
    """How far the log-likelihood has dropped with sigma held, where it has dropped by `drop` with sigma fitted again.

    An unknown such as sigma only scales the loss, so this is the same in whichever direction the others are moved.
    """
    from scipy.optimize import brentq

    [law] = kernel.laws
    top = kernel.log_density(moved(0), law).sum()

    def excess(length: float) -> float:
        data = moved(length)
        return top - kernel.log_density(replace(data, values=data.values | refit(data)), law).sum() - drop

    far = next((length for length in 4.0 ** np.arange(-2, 12) if not excess(length) < 0), None)
    if far is None or not np.isfinite(excess(far)):
        raise Withheld
    return top - kernel.log_density(moved(brentq(excess, 0, far, rtol=1e-9)), law).sum()


def _surface(kernel: RegressionKernel, data: Data) -> Surface:
    (summed, point, basis), scale = kernel.around_the_estimate(data), kernel.priors.scale(kernel.values(data))[0]

    def loss(at: Array) -> tuple[float, Array, Array]:
        value, gradient, hessian = summed(at, 1)
        return scale * value, scale * gradient, scale * hessian

    return Surface.of_loss(loss, point, basis.dot, lambda _: basis)
