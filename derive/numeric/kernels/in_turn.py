"""Closed forms of any shape: formulas, linear systems and scalar estimators, one after another."""

from typing import Any

import numpy as np
import sympy as sp

from derive.errors import DataError, NoEstimateError, SearchError
from derive.inference.blocks.block import ArrayBlock
from derive.inference.stages import Assign, InTurn, OnNumbers, Solve
from derive.model.arrays import Domain
from derive.numeric.checks import require_definite
from derive.numeric.contraction import Contraction
from derive.numeric.data import Data
from derive.numeric.function import Estimator
from derive.numeric.kernels.kernel import ArrayKernel, Arrays

REFINEMENTS = 8
FLAT = 1e-24  # a curvature beside the largest, taken from the residuals, where rounding is squared too
LAST_DIGITS = 1e-13  # a spread this small beside the size of the values is rounding
REASONS = {
    "unbounded": "the objective grows without bound in {0}",
    "endless": "the objective keeps rising as {0} nears an edge that it cannot reach",
    "flat": "many values of {0} fit equally well",
    "empty": "no value of {0} can produce these data",
}


class InTurnKernel(ArrayKernel):
    def __init__(self, block: ArrayBlock, stage: InTurn) -> None:
        super().__init__(block)
        self.moves = stage.moves
        self.functions = {move.block: Estimator(move.block) for move in self.moves if isinstance(move, OnNumbers)}

    def estimate(self, data: Data) -> Arrays:
        self.checks.require(data, values := self.contraction(data))
        for move in self.moves:
            if isinstance(move, Assign):
                values.move({move.name.name: self._assigned(move, values, data)})
            elif isinstance(move, Solve):
                self._solve(move.unknowns, values)
            else:
                inputs = {each.name.name: values(each.formula, each.ranges) for each in move.inputs}
                values.move({name: np.float64(x) for name, x in self.functions[move.block](**inputs).items()})
        self._require_a_spread(values)
        return {name.name: values.values[name.name] for name in self.block.part.unknowns}

    def _assigned(self, move: Assign, values: Contraction, data: Data) -> Any:
        array = np.array(values(move.formula, move.ranges))
        for need in move.needs:
            if not (holds := values(need.condition, move.ranges)).all():
                where = self._entry(need.unknown, int(np.argmin(holds)), data)
                reason = REASONS[need.failure].format(where)
                raise NoEstimateError(f"no estimate: {reason}", cause=need.failure, name=need.unknown.name)
        if not (is_finite := np.isfinite(array)).all():
            where = self._entry(move.name, int(np.argmin(is_finite)), data)
            message = f"the formula for {where} has no value for these data; a group may be empty"
            raise DataError(message, name=move.name.name)
        if self.model.domains.get(move.name) is Domain.DEFINITE:
            require_definite(move.name.name, array)
        return array

    def _entry(self, name: sp.Symbol, at: int, data: Data) -> str:
        axes = self.axes(data).get(name.name, [])
        places = np.unravel_index(at if axes else 0, [len(axis) for axis in axes] or [1])
        return name.name + (str([np.asarray(a).tolist()[p] for a, p in zip(axes, places, strict=True)]) if axes else "")

    def _solve(self, names: tuple[sp.Symbol, ...], values: Contraction) -> None:
        """Each further step corrects the rounding of the one before, since the slope is taken from the residuals."""
        derivatives, shapes = self.derivatives, {name: self.derivatives.shape(name, values) for name in names}
        ends = np.cumsum([int(np.prod(shape)) for shape in shapes.values()])
        values.move({name.name: self._harmless(name, values) for name in self.block.part.unknowns if name not in names})

        def slope(point: Any) -> Any:
            own = zip(shapes.items(), np.split(point, ends), strict=False)
            values.move({name.name: entries.reshape(shape)[()] for (name, shape), entries in own})
            return derivatives.slope(names, values)

        first = slope(point := np.zeros(ends[-1]))
        matrix = -derivatives.curvature(names, values)
        if not np.isfinite(matrix).all() or not np.isfinite(first).all():
            raise DataError("the values are too large to be squared", name=self.name)
        scale = np.sqrt(matrix.diagonal()) + (matrix.diagonal() == 0)
        curvatures, directions = np.linalg.eigh(matrix / scale / scale[:, None])
        directions = directions / scale[:, None]
        if curvatures[0] < 1e-14 * curvatures[-1] or curvatures[0] <= 0:
            reach = 1e12 * (1 + np.abs(first / scale).max())
            name = names[int(np.searchsorted(ends, np.abs(directions[:, 0] * scale).argmax(), "right"))].name
            if abs(directions[:, 0] @ (first - slope(reach * directions[:, 0]))) <= FLAT * reach:
                reason = f"the columns of {name} are collinear, or one of its groups is empty"
                raise NoEstimateError(
                    f"no estimate: {reason}, so many values fit equally well", cause="flat", name=name
                )
            raise SearchError("the columns are so nearly collinear that rounding would decide the coefficients")
        for _ in range(REFINEMENTS):
            step = directions @ (directions.T @ first / curvatures)
            first = slope(point := point + step)
            if np.abs(step * scale).max() <= 1e-14 * np.abs(point * scale).max():
                break

    def _harmless(self, name: sp.Symbol, values: Contraction) -> Any:
        """A value for a spread that does not move the peak."""
        shape = self.derivatives.shape(name, values)
        return np.broadcast_to(np.eye(shape[-1]), shape) if shape else self.block.work.sample.arrays[name.name]

    def _require_a_spread(self, values: Contraction) -> None:
        """A peak no wider than the rounding of the unknowns is a spread that has collapsed."""
        earlier, centres = self.moves[:-1], set(self.block.part.unknowns) - self.model.domains.keys()
        fitted = [name.name for move in earlier if isinstance(move, Solve) for name in move.unknowns]
        fitted += [move.name.name for move in earlier if isinstance(move, Assign) and move.name in centres]
        if not fitted:
            return
        best, objective = {name: values.values[name] for name in fitted}, self.derivatives.objective
        heights = []
        for nudge in (LAST_DIGITS, -LAST_DIGITS, 0):
            values.move({name: value * (1 + nudge) for name, value in best.items()})
            heights.append(values(objective))
        if 2 * heights[2] - heights[0] - heights[1] > 100:
            message = "no estimate: the data are fitted exactly, so the objective grows without bound"
            raise NoEstimateError(message, cause="unbounded")
