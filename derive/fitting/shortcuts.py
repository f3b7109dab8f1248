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
from derive.numeric.kernels.kernel import Kernel, Withheld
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
    if (found := kernel.stderr(data, scalar_errors)) is None:
        return {}
    errors, drop = np.asarray(found[name]), drop_for(level)

    def raised(direction: Array) -> float:
        def moved(length: float) -> Data:
            return replace(data, values=data.values | {name: data.values[name] + length * direction})

        return _drop_at_fixed_scale(kernel, moved, lambda at: kernel.each_cell(at, 1, kernel.functions[1]), drop)

    # Two directions agree only if the shared unknown is indeed a scale.
    every, one = raised(errors), raised(np.where(errors == errors.max(), errors, 0))
    if not (abs(every - one) < 1e-6 * one and (wider := math.erf(math.sqrt(one))) < 1 - 1e-9):
        return {}
    return _of_level(kernel, data, 0, wider) | _of_level(kernel, data, 1, level)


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
    design, offset, widths = kernel.terms.design(data)
    penalties = kernel.priors(data, widths, len(stage.others))
    if penalties and (penalties.kinks or stage.rest):
        return {}
    values = kernel.values(data)
    scale = kernel.priors.scale(values)[0]
    point = np.append(kernel.terms.joined(data), [values[each.name] for each in stage.others])
    spreads = kernel.terms.joined(replace(data, values=errors))
    drop, ends = drop_for(level), dict[str, Any]()
    # The first coefficient's spread with the others held. Beside a column of years, its standard error is far too long.
    unit = (scale * SummedLoss(kernel.loss, design, offset, penalties, data.values)(point, 1)[2][0, 0]) ** -0.5

    def moved(length: float) -> Data:
        shifted = point[: design.width] + length * unit * (np.arange(design.width) == 0)
        return replace(data, values=data.values | kernel.terms.split(shifted, widths))

    def refit(at: Data) -> dict[str, Any]:
        return kernel.the_rest(at, design.times(kernel.terms.joined(at)) + offset, design.width)

    if stage.rest:
        drop = _drop_at_fixed_scale(kernel, moved, refit, drop)
    if stage.rest and not is_map:
        rest = scalar_fit(stage.rest, **{name: values[name] for name in (*kernel.given, kernel.eta)}).interval(level)
        ends = {name: (low, high, rest.method) for name, (low, high) in rest.items()}
    if kernel.squares and not stage.others:
        table = point[:, None] + np.outer(spreads, [-1, 1]) * np.sqrt(2 * drop)
    elif data.n * len(point) ** 3 <= MOST_PRODUCTS:
        table = profile_ends(_surface(*kernel.around_the_estimate(data), scale), np.full(len(point), drop))
    else:
        return ends
    method = PROFILE if not is_map else POSTERIOR if kernel.squares and not stage.rest else APPROXIMATE_POSTERIOR
    low, high = (kernel.terms.split(side, widths) for side in table[: design.width].T)
    scalar: Any = kernel.scalar
    for unknown, pair in zip(stage.others, table[design.width :], strict=True):
        ends[scalar.own(unknown).name] = (*(np.sqrt(pair) if unknown in scalar.squares else pair), method)
    return ends | {name: (low[name], high[name], method) for name in low}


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


def _surface(summed: SummedLoss, point: Array, basis: Array, scale: float) -> Surface:
    def loss(at: Array) -> tuple[float, Array, Array]:
        value, gradient, hessian = summed(at, 1)
        return scale * value, scale * gradient, scale * hessian

    return Surface.of_loss(loss, point, basis.dot, lambda _: basis)
