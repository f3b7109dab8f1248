"""Integrals and infinite sums on a fixed number of nodes, so that the work is bounded."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[np.float64]
Integrand = Callable[[Array], Array]  # takes nodes along a new first axis

STEP = 1 / 24
_T = np.arange(-4.2, 4.2, STEP)
_REACH = np.exp(np.pi * np.sinh(_T) / 2)  # from 1e-23 to 1e23, densest near 1
_DENSITY = _REACH * np.pi * np.cosh(_T) / 2 * STEP
WHOLE_NUMBERS, MAX_ZOOMS = 1500, 10
LARGEST_WHOLE = 1e12  # further out, the logarithm of a mass function is lost in the rounding of its gamma functions


def _along_first_axis(values: Array, like: Array) -> Array:
    return values.reshape(-1, *[1] * like.ndim)


@np.errstate(all="ignore")
def nodes(lower: Array, upper: Array, stride: int = 1) -> tuple[Array, Array]:
    """Double-exponential nodes and weights. They crowd towards both ends, of which one may be infinite."""
    reach, density = _along_first_axis(_REACH[::stride], lower), _along_first_axis(_DENSITY[::stride], lower)
    width, share = upper - lower, reach**2 / (1 + reach**2)
    inside = np.where(reach < 1, lower + width * share, upper - width / (1 + reach**2))
    points = np.where(np.isinf(upper), lower + reach, np.where(np.isinf(lower), upper - reach[::-1], inside))
    finite = 2 * width * density * reach / (1 + reach**2) ** 2
    weights = np.where(np.isinf(upper), density, np.where(np.isinf(lower), density[::-1], finite))
    return points, np.where((lower < points) & (points < upper), weights, 0)


def peak(height: Integrand, lower: Array, upper: Array) -> Array:
    """A point near the highest one, by a height on a log scale. Nodes that crowd there resolve a bump of any width."""
    best, top = np.clip(0.0, lower, upper), -np.inf
    for _ in range(MAX_ZOOMS):
        points = np.concatenate([nodes(lower, best, 3)[0], nodes(best, upper, 3)[0]])
        heights = np.where((lower < points) & (points < upper), np.nan_to_num(height(points), nan=-np.inf), -np.inf)
        best = np.take_along_axis(np.broadcast_to(points, heights.shape), heights.argmax(0)[None], 0)[0]
        lower, upper = np.broadcast_to(lower, best.shape), np.broadcast_to(upper, best.shape)
        with np.errstate(all="ignore"):
            gain, top = heights.max(0) - top, heights.max(0)
        if not np.any(gain > 0.1):
            break
    return best


def grid(height: Integrand, lower: ArrayLike, upper: ArrayLike, kinks: list[Array], whole: bool) -> tuple[Array, Array]:
    """Rising nodes and their weights for a range, split at the kinks and the peak; `whole` keeps to the integers."""
    low, high = np.broadcast_arrays(np.asarray(lower, float), np.asarray(upper, float))
    middle = peak((lambda t: np.where(np.abs(t) < LARGEST_WHOLE, height(t), -np.inf)) if whole else height, low, high)
    low, high = np.broadcast_to(low, middle.shape), np.broadcast_to(high, middle.shape)
    if whole:
        start = np.ceil(np.maximum(low, np.minimum(middle - WHOLE_NUMBERS / 3, high - WHOLE_NUMBERS + 1)))
        count = int(np.clip(np.nan_to_num(np.max(high - start) + 1), 1, WHOLE_NUMBERS))
        points = start + _along_first_axis(np.arange(count, dtype=float), low)
        return points, (points <= high).astype(float)
    cuts = np.sort(np.broadcast_arrays(low, middle, high, *(np.clip(kink, low, high) for kink in kinks)), axis=0)
    points, weights = zip(*map(nodes, cuts[:-1], cuts[1:]), strict=True)
    return np.concatenate(points), np.concatenate(weights)


def integrate(body: Integrand, lower: ArrayLike, upper: ArrayLike, rank: int, whole: bool = False) -> Array:
    """The integral of a smooth body whose other inputs have `rank` axes; nan where the nodes are too few for it."""
    low = np.asarray(lower, float) + np.zeros([1] * rank)
    points, weights = grid(lambda t: np.log(np.abs(body(t))), low, upper, [], whole)
    parts = np.where(weights > 0, body(points) * weights, 0)
    lost = ~np.isfinite(parts)  # overflow does no harm far out in a tail, but it must not cut into the bulk
    parts = np.where(lost, 0, parts)
    cut = (np.abs(parts[1:]) * lost[:-1] + np.abs(parts[:-1]) * lost[1:]).sum(0)
    result, scale = parts.sum(0), np.abs(parts).sum(0)
    doubt = np.abs(parts[-1]) * (points[-1] < upper) * 1e6 if whole else np.abs(2 * parts[::2].sum(0) - result)
    return np.where((doubt + 1e6 * cut <= 1e-5 * scale) & ((scale > 0) | ~lost.any(0)), result, np.nan)
