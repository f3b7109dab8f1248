"""Paths from a peak to the edges of the space, where the objective may have no bound."""

from collections.abc import Iterator
from itertools import islice, pairwise, product
from typing import Any

import numpy as np
from scipy.linalg.lapack import dposv

from derive.errors import NoEstimateError, SearchError
from derive.numeric.descent.joint_loss import JointLoss

MOST_EDGES = 8  # coordinates that are followed towards their edges
MOST_PROBED = 40  # other coordinates, of which the lopsided ones are followed too
STEEP = 1e3  # a rise of the loss along such a path that ends it at once
STRIDE, DEPTHS = 3, (12, 24)  # along such a path, in the logarithm of the distance from the edge


def towards_edges(joint: JointLoss, centre: Any, is_peak: bool) -> Iterator[Any]:
    """A spread that shrinks to 0 can lift the objective above any peak, even where it first has to fall."""
    lowest = joint.total(centre)
    for (at, unit), way in product(_paths(joint, centre, is_peak), (-1, 1)):
        point, is_steady = centre, []
        for earlier, depth in pairwise((0, *DEPTHS)):
            point, loss = _profiled(joint, point + way * (depth - earlier) * unit, at)
            is_steady.append(_falls_steadily(joint, point, loss, at, way * unit))
            if loss < lowest:
                yield point
        if is_steady[-1]:
            name = joint.pieces[joint.owners[at]].name.name
            message = f"no estimate: the objective grows without bound as {name} nears an edge of its range"
            raise NoEstimateError(message, cause="unbounded", name=name)
        if is_steady[0] and not loss < lowest:
            raise SearchError("the search failed: the objective rises steadily near an edge, and may have no bound")


def _paths(joint: JointLoss, centre: Any, is_peak: bool) -> Iterator[tuple[int, Any]]:
    """Coordinates that may lead to a spike, each with a step of one unit towards it.

    A logarithm does. So does a coefficient in one, if few rows depend on it: the peak is then lopsided.
    """
    hessian = joint(centre)[2]
    sizes = np.array([len(piece.rows(centre)) for piece in joint.pieces])[joint.owners]
    order = np.lexsort((hessian.diagonal(), sizes))
    for at in order[joint.logarithms[order]][:MOST_EDGES]:
        yield at, 1.0 * (np.arange(len(centre)) == at)
    if not is_peak:
        return
    is_plain = np.isinf(joint.lower) & np.isinf(joint.upper) & ~joint.logarithms
    plain = order[is_plain[order]][:MOST_PROBED]
    _, columns, failed = dposv(hessian, 1.0 * (np.arange(len(centre))[:, None] == plain))
    units = [] if failed else [(at, own / np.sqrt(own[at])) for at, own in zip(plain, columns.T, strict=True)]
    yield from islice((each for each in units if _is_lopsided(joint, centre, each[1])), MOST_EDGES)


def _is_lopsided(joint: JointLoss, centre: Any, unit: Any) -> bool:
    """Two standard errors to either side, a parabola has risen by 2."""
    return not abs(joint.total(centre + 2 * unit) - joint.total(centre - 2 * unit)) < 2


def _falls_steadily(joint: JointLoss, point: Any, loss: float, at: int, unit: Any) -> bool:
    """By the same amount at each stride, as the logarithm of a density that spikes does."""
    if joint(point)[1][at] * unit[at] > STEEP:
        return False
    falls: list[float] = []
    for _ in range(2):
        point, further = _profiled(joint, point + STRIDE * unit, at)
        if not 0.1 * STRIDE < (fall := loss - further) < np.inf:
            return False
        falls, loss = [*falls, fall], further
    return bool(np.isclose(falls[0], falls[1], rtol=0.01))


def _profiled(joint: JointLoss, point: Any, at: int) -> tuple[Any, float]:
    """With one coordinate held, and the others at their best."""
    point, free = np.clip(point, joint.lower, joint.upper), np.arange(len(point)) != at
    if joint.total(point) < np.inf:
        centres = ~joint.logarithms & (joint.owners != joint.owners[at])
        point = joint.settled(joint.settled(point, centres, 3), free, 4)
    return point, joint.total(point)
