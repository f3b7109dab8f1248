"""Newton's method on all the unknowns of a part, from several starts."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np

from derive.errors import NoEstimateError, SearchError
from derive.inference.blocks.block import ArrayBlock
from derive.inference.stages import Maximise
from derive.numeric.data import Data
from derive.numeric.descent.joint_loss import JointLoss
from derive.numeric.descent.newton import Minimum, NoMinimum, minimise, settle
from derive.numeric.descent.survey import NOT_FOUND, ROUNDS, Survey
from derive.numeric.kernels.kernel import ArrayKernel, Arrays

LEAPS = (3, 10, 30)  # from the best point so far, in standard errors
MOST_EDGES = 8  # coordinates that are followed towards their edges
STRIDE, DEPTHS = 3, (12, 24)  # along such a path, in the logarithm of the distance from the edge


class JointKernel(ArrayKernel):
    def __init__(self, block: ArrayBlock, stage: Maximise) -> None:
        super().__init__(block)
        self.stage = stage

    def estimate(self, data: Data) -> Arrays:
        self.checks.require(data, values := self.contraction(data))
        joint = JointLoss(self.derivatives, self.stage, values)
        try:
            return joint.arrays(_Search(joint).best())
        except NoMinimum:
            raise SearchError(NOT_FOUND) from None


class _Search:
    def __init__(self, joint: JointLoss) -> None:
        self.joint, self.random = joint, np.random.default_rng(0)

    def best(self) -> Any:
        central = list(self._central())
        if not central:
            raise SearchError("the search failed: it found no values of the unknowns that can produce these data")
        survey = Survey(self._descended, self.joint.total, 1 + abs(self.joint.total(central[0])))
        survey.explore(central)
        for turn in range(ROUNDS):
            centre = survey.peaks[0].point if survey.peaks else central[0]
            survey.explore(self._towards_edges(centre) if turn == 0 else ())
            survey.explore(self._scattered(centre))
            if survey.has_settled:
                break
        survey.require_agreement()
        return survey.best().point

    def _central(self) -> Iterator[Any]:
        """The scales are set roughly and then the rest exactly, a few times over."""
        joint = self.joint
        margin = 0.25 * np.minimum(joint.upper - joint.lower, 1)
        tried = [np.full(joint.size, level) for level in (0.0, 1.0)] + [*self.random.normal(size=(20, joint.size))]
        points = (np.clip(each * ~joint.logarithms, joint.lower + margin, joint.upper - margin) for each in tried)
        for point in list(islice((each for each in points if joint.total(each) < np.inf), 2)):
            for _ in range(3):
                for piece in joint.pieces:
                    point = self._rescaled(point, piece.place)
                point = self._settled(point, ~joint.logarithms, 4)
            yield point

    def _rescaled(self, point: Any, place: slice) -> Any:
        direction = np.zeros(len(point))
        direction[place] = self.joint.logarithms[place]
        lowest = self.joint.total(point)
        for step in (16, -16, 4, -4, 1, -1) if direction.any() else ():
            for _ in range(3):
                if not (loss := self.joint.total(point + step * direction)) < lowest - 0.5:
                    break
                point, lowest = point + step * direction, loss
        return point

    def _settled(self, point: Any, free: Any, steps: int) -> Any:
        """With only some of the coordinates moved."""

        def whole(own: Any) -> Any:
            moved = point.copy()
            moved[free] = own
            return moved

        def objective(own: Any, stride: int) -> tuple[float, Any, Any]:
            value, gradient, hessian = self.joint(whole(own))
            return value, gradient[free], hessian[np.ix_(free, free)]

        return whole(settle(objective, point[free], self.joint.kinks(free), steps)) if free.any() else point

    def _descended(self, start: Any) -> Any:
        joint = self.joint
        end = minimise(joint, Minimum(start), joint.kinks(), is_convex=False, noise=1e-12)
        if not joint.total(end.point) < np.inf or self._is_on_a_plateau(end):
            raise NoMinimum(end.point)
        return end.point

    def _is_on_a_plateau(self, end: Minimum) -> bool:
        """A standard error away from a true peak, in its flattest directions, the objective is clearly lower."""
        joint, point = self.joint, end.point
        free = (joint.lower < point) & (point < joint.upper)
        curvatures, directions = np.linalg.eigh(end.hessian[np.ix_(free, free)])
        moves = np.zeros((min(3, free.sum()), len(point)))
        moves[:, free] = (directions / np.sqrt(np.abs(curvatures) + 1e-300)).T[: len(moves)]
        level = joint.total(point) + 1e-6
        others = (np.clip(point + way * move, joint.lower, joint.upper) for move in moves for way in (1, -1))
        return any(joint.total(each) <= level for each in others)

    def _scattered(self, centre: Any) -> Iterator[Any]:
        joint = self.joint
        errors = 1 / np.sqrt(np.abs(joint(centre)[2].diagonal()) + 1e-300)
        for leap in LEAPS:
            move = leap * errors * self.random.normal(size=len(centre))
            move = np.where(joint.logarithms, np.clip(move, -3, 3), move)
            for _ in range(30):
                if joint.total(point := np.clip(centre + move, joint.lower, joint.upper)) < np.inf:
                    yield point
                    break
                move = move / 2

    def _towards_edges(self, centre: Any) -> Iterator[Any]:
        """A spread that shrinks to 0 can lift the objective above any peak, even where it first has to fall."""
        joint, lowest = self.joint, self.joint.total(centre)
        sizes = np.concatenate([np.full(e.place.stop - e.place.start, len(e.rows(centre))) for e in joint.pieces])
        order = np.lexsort((joint(centre)[2].diagonal(), sizes))
        for at, way in product(order[joint.logarithms[order]][:MOST_EDGES], (-1, 1)):
            point, is_steady = centre, []
            for depth in DEPTHS:
                point, loss = self._profiled(point, at, centre[at] + way * depth)
                is_steady.append(self._falls_steadily(point, loss, at, way))
                if loss < lowest:
                    yield point
            if is_steady[-1]:
                name = next(each.name.name for each in joint.pieces if at < each.place.stop)
                message = f"no estimate: the objective grows without bound as {name} nears an edge of its range"
                raise NoEstimateError(message, cause="unbounded", name=name)
            if is_steady[0] and not loss < lowest:
                raise SearchError("the search failed: the objective rises steadily near an edge, and may have no bound")

    def _falls_steadily(self, point: Any, loss: float, at: int, way: int) -> bool:
        """By the same amount at each stride, as the logarithm of a density that spikes does."""
        falls: list[float] = []
        for _ in range(2):
            point, further = self._profiled(point, at, point[at] + way * STRIDE)
            if not 0.1 * STRIDE < (fall := loss - further) < np.inf:
                return False
            falls, loss = [*falls, fall], further
        return bool(np.isclose(falls[0], falls[1], rtol=0.01))

    def _profiled(self, point: Any, at: int, value: float) -> tuple[Any, float]:
        free = np.arange(len(point)) != at
        point = np.where(free, point, value)
        if self.joint.total(point) < np.inf:
            point = self._settled(self._settled(point, free & ~self.joint.logarithms, 5), free, 5)
        return point, self.joint.total(point)
