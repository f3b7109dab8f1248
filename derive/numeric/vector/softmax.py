"""Softmax regression. The coefficients form a matrix with one column a class, and are searched as one long vector."""

from contextlib import suppress
from typing import Any

import numpy as np

from derive.errors import DataError, NoEstimateError, SearchError
from derive.inference.vector.stages import Minimise
from derive.model.vector.parts import VectorModel
from derive.numeric.vector import recession
from derive.numeric.vector.conditions import Conditions
from derive.numeric.vector.data import Data
from derive.numeric.vector.design import MAX_COEFFICIENTS, Design, Terms
from derive.numeric.vector.kernel import Arrays, Axes, Kernel, Withheld
from derive.numeric.vector.lasso import Kinks
from derive.numeric.vector.newton import Minimum, NoMinimum, minimise
from derive.numeric.vector.penalties import Penalties, Priors, unconstrained
from derive.numeric.vector.regression import KINKED, NOT_FOUND, SEPARATED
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
                penalty, slope, curvature = self.penalties.smooth(row, self.values)
                value += penalty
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


def _as_reported(w: Any, penalties: Penalties | None) -> Any:
    """An L1 term alone is least for any median over the classes; take the middle one."""
    if not penalties or not penalties.kinks or penalties.curved:
        return w
    return w - np.median(w, axis=0) * ((penalties.kinks.l1 > 0) & (penalties.matrix.diagonal() == 0))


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
        with suppress(NoMinimum):
            if not (end := self._search(design, penalties, data)).has_cancelled:
                return self.terms.split(_as_reported(end.point.reshape(count, -1), penalties).T, widths)
        return self.terms.split(self._second_try(design, penalties, data).T, widths)

    def _search(self, design: Design, penalties: Penalties | None, data: Data) -> Minimum:
        objective, kinks = _CrossEntropy(design, data, self.name, penalties), penalties.kinks if penalties else None
        count = objective.count
        far = np.full(count * design.width, np.inf)
        tiled = Kinks(np.tile(kinks.l1, count), -far, far, is_bounded=False, must_be_unique=False) if kinks else None
        start, rough = Minimum(np.zeros(count * design.width)), roughness(data.n, design.width)
        return minimise(objective, start, tiled, self.stage.is_convex, rough)

    def _second_try(self, design: Design, penalties: Penalties | None, data: Data) -> Any:
        """Either it can be shown that there is no estimate, or orthogonal columns may lead to it."""
        free, count = unconstrained(penalties, design.width), len(data.labels[self.name])
        self.terms.require_independent(design, free, data)
        if (direction := recession.of_softmax(design, data.codes[self.name], count, penalties)) is not None:
            sizes = np.bincount(data.codes[self.name], minlength=count)
            empty = f"no estimate: the class with {data.group((self.name,), int(sizes.argmin()))} is empty"
            name = self.terms.owner(int(np.flatnonzero(np.ptp(direction, axis=0))[-1]), data)
            raise NoEstimateError(SEPARATED if sizes.all() else empty, cause="endless", name=name)
        orthogonal, basis = design.orthogonalised(free)
        try:
            w = self._search(orthogonal, penalties, data).point.reshape(count, -1) @ basis.T
        except NoMinimum:
            raise SearchError(NOT_FOUND) from None
        return _as_reported(w - w.mean(0) * free, penalties)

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
        orthogonal, basis = design.orthogonalised(unconstrained(penalties, design.width))
        objective = _CrossEntropy(orthogonal, data, self.name, penalties)
        point = np.linalg.solve(basis, self.terms.joined(data)).T.ravel()
        count, spread = objective.count, np.linalg.inv(objective(point, 1)[2])
        centring = np.eye(len(spread)) - np.kron(np.full((count, count), 1 / count), np.diag(objective.is_free))
        back = centring @ np.kron(np.eye(count), basis)
        return self.terms.split(np.sqrt(((back @ spread) * back).sum(1)).reshape(count, -1).T, widths)
