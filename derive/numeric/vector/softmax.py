"""Softmax regression. The coefficients form a matrix with one column a class, and are searched as one long vector."""

from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimateError
from derive.inference.vector.stages import Minimise
from derive.model.vector.parts import VectorModel
from derive.numeric.vector.conditions import Conditions
from derive.numeric.vector.data import Data
from derive.numeric.vector.design import MAX_COEFFICIENTS, Design, Terms
from derive.numeric.vector.kernel import Arrays, Axes, Kernel, Withheld
from derive.numeric.vector.lasso import Kinks
from derive.numeric.vector.newton import Minimum, NoMinimum, minimise
from derive.numeric.vector.penalties import Penalties, Priors
from derive.numeric.vector.regression import KINKED, SEPARATED
from derive.numeric.vector.thinning import roughness

DRAG = 1e-8  # of the curvature


def log_softmax(scores: Any) -> Any:
    shifted = scores - scores.max(1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(1, keepdims=True))


class _CrossEntropy:
    """Where a shift of all classes is free, a square of their sum is added: it is 0 at the minimum that is reported."""

    def __init__(self, design: Design, data: Data, name: str, penalties: Penalties | None) -> None:
        self.design, self.values, self.penalties = design.as_floats(), data.values, penalties
        self.count, self.hits = len(data.labels[name]), (np.arange(data.n), data.codes[name])
        self.is_free = ~penalties.is_penalised if penalties else np.ones(design.width, bool)
        self.pin = np.diag(design.gram().diagonal() * self.is_free / self.count**2)

    def __call__(self, point: Any, stride: int) -> tuple[float, Any, Any]:
        w = point.reshape(self.count, -1)
        logs = log_softmax(self.design.times(w.T))
        chances, total = np.exp(logs), w.sum(0)
        errors = chances.copy()
        errors[self.hits] -= 1
        value = total @ self.pin @ total / 2 - logs[self.hits].sum()
        gradient = self.design.back(errors).T + self.pin @ total
        hessian = self._hessian(chances, stride) if stride else np.zeros(w.shape * 2)
        if self.penalties and self.penalties.kinks:
            # An L1 term can be level along a shift of all classes, where rounding alone would then set the step.
            hessian += np.diag(DRAG * np.einsum("kjkj->j", hessian) * ~self.is_free)[:, None]
        if self.penalties:
            for k, row in enumerate(w):
                height, slope, curvature = self.penalties.smooth(row, self.values)
                value += height
                gradient[k] += slope
                hessian[k, :, k] += curvature
        return value, gradient.ravel(), hessian.reshape(len(point), -1) if stride else None

    def _hessian(self, chances: Any, stride: int) -> Any:
        design, p = self.design.rows(slice(0, None, stride)), chances[::stride]
        hessian = np.empty((self.count, design.width) * 2)
        for k, other in zip(*np.triu_indices(self.count), strict=True):
            block = design.gram(p[:, k] * ((k == other) - p[:, other]) * stride)
            hessian[k, :, other] = hessian[other, :, k] = block + self.pin
        return hessian


class SoftmaxKernel(Kernel):
    def __init__(self, stage: Minimise, model: VectorModel) -> None:
        self.stage, self.name = stage, stage.part.data
        self.terms, self.priors, self.conditions = Terms(stage.part), Priors(stage, model), Conditions(stage.requires)

    def estimate(self, data: Data) -> Arrays:
        design, _, widths = self.terms.design(data)
        self.conditions.require(data.values)
        penalties, count = self.priors(data, widths), len(data.labels[self.name])
        if count * design.width > MAX_COEFFICIENTS:
            raise DataError(
                f"a regression has at most {MAX_COEFFICIENTS} coefficients, and this one has {count * design.width}"
            )
        objective, kinks = _CrossEntropy(design, data, self.name, penalties), penalties.kinks if penalties else None
        far = np.full(count * design.width, np.inf)
        tiled = Kinks(np.tile(kinks.l1, count), -far, far, is_bounded=False, must_be_unique=False) if kinks else None
        start, rough = Minimum(np.zeros(count * design.width)), roughness(data.n, design.width)
        try:
            w = minimise(objective, start, tiled, self.stage.is_convex, rough).point.reshape(count, -1)
        except NoMinimum:
            self.terms.require_independent(design, objective.is_free, data)
            if not (sizes := np.bincount(data.codes[self.name], minlength=count)).all():
                raise NoEstimateError(
                    f"no estimate: the class with {data.group((self.name,), int(sizes.argmin()))} is empty"
                ) from None
            raise NoEstimateError(SEPARATED) from None
        if (
            penalties and kinks and not penalties.curved
        ):  # an L1 term alone is least for any median; take the middle one
            w -= np.median(w, axis=0) * ((kinks.l1 > 0) & (penalties.matrix.diagonal() == 0))
        return self.terms.split(w.T, widths)

    def axes(self, data: Data) -> Axes:
        return {name: [data.labels[self.name], *axes] for name, axes in self.terms.axes(data).items()}

    def log_density(self, data: Data) -> Any:
        logs = log_softmax(self.terms.design(data)[0].times(self.terms.joined(data)))
        return logs[np.arange(data.n), data.codes[self.name]]

    def outcomes(self, data: Data) -> Any:
        return data.labels[self.name]

    def stderr(self, data: Data) -> Arrays:
        """Of the coefficients as reported: the free ones with their mean over the classes taken away."""
        design, _, widths = self.terms.design(data)
        if (penalties := self.priors(data, widths)) and penalties.kinks:
            raise Withheld(KINKED)
        objective = _CrossEntropy(design, data, self.name, penalties)
        count, spread = objective.count, np.linalg.inv(objective(self.terms.joined(data).T.ravel(), 1)[2])
        centring = np.eye(len(spread)) - np.kron(np.full((count, count), 1 / count), np.diag(objective.is_free))
        return self.terms.split(np.sqrt(((centring @ spread) * centring).sum(1)).reshape(count, -1).T, widths)
