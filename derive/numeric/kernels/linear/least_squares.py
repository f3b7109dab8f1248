"""Least squares as fast as its conditioning allows: Cholesky, then refinement, then QR."""

from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dlange, dpocon, dpotrf, dpotrs

from derive.numeric.compiler.kernels import dot, largest
from derive.numeric.descent.lasso import CLEAR, TIE, Kinks
from derive.numeric.descent.newton import NoMinimum, least_pivot
from derive.numeric.inputs import is_sparse
from derive.numeric.kernels.linear.design import COLLINEAR, Design
from derive.numeric.kernels.linear.penalties import Penalties

WELL, FAIRLY = 1e-3, 1e-9  # conditioned, by the reciprocal condition number of the scaled normal equations
LEFT_OVER = 1e-3  # a difference that is this share of its terms has lost three digits


class Squares:
    """sum(weights*(target - X w)^2), by way of its normal equations."""

    def __init__(self, design: Design, target: Any, weights: Any) -> None:
        self.design, self.target, self.weights = design, target, weights
        self.weighted = target if weights is None else weights * target
        first, *later = design.blocks()
        self.matrix, self.vector = self._normal_equations(*first)
        for rows, block in later:
            matrix, vector = self._normal_equations(rows, block)
            self.matrix += matrix
            self.vector += vector
        if not largest(self.matrix.diagonal()) < np.inf and not is_sparse(design.x):
            np.asarray_chkfinite(design.x)  # squares that merely overflow are left to QR

    def _normal_equations(self, rows: slice, block: Design) -> tuple[Any, Any]:
        block = block.as_floats()
        return block.gram(None if self.weights is None else self.weights[rows]), block.back(self.weighted[rows])

    def at(self, w: Any) -> Any:
        """The sum, with no pass over the table; None if too much of it cancels."""
        at_zero = dot(self.weighted, self.target)
        found = at_zero - w.dot(self.vector + self.vector - self.matrix.dot(w))
        bulk = at_zero + np.abs(w).dot(np.sqrt(self.matrix.diagonal())) ** 2
        return found if 1e-280 < LEFT_OVER * bulk < found < np.inf else None

    def minimum(self, penalties: Penalties | None) -> Any:
        """Of the sum plus the penalties."""
        hessian, pull = self.matrix + self.matrix, self.vector + self.vector
        if penalties:
            hessian += penalties.matrix
            pull -= penalties.linear
            if penalties.kinks:
                return self._with_kinks(hessian, pull, penalties, penalties.kinks)
        scale = np.sqrt(hessian.diagonal())
        scaled = hessian / scale / scale[:, None]
        root, failed = dpotrf(scaled, clean=0)
        norm = dlange("1", scaled.T)
        condition = 0 if failed or not norm < np.inf else dpocon(root, norm)[0]
        if condition < FAIRLY and not (is_sparse(self.design.x) and condition > COLLINEAR):
            return _by_qr(self.design, self.target, self.weights, penalties)
        w = dpotrs(root, pull / scale)[0] / scale
        for _ in range(0 if condition > WELL else 1 if condition > 1e-6 else 3):
            w -= dpotrs(root, self._slope(w, penalties) / scale)[0] / scale
        return w

    def _with_kinks(self, hessian: Any, pull: Any, penalties: Penalties, kinks: Kinks) -> Any:
        """The minimum is the only one if the columns that have a claim to be used are independent."""
        if (w := kinks.guessed(hessian, pull, pull)) is not None:
            return w
        w = kinks.searched(hessian, pull, np.clip(np.zeros(len(pull)), kinks.lower, kinks.upper))
        used = kinks.is_free(w) | (np.abs(np.abs(hessian @ w - pull) - kinks.l1) <= TIE * kinks.l1)
        if not (pivot := least_pivot(hessian, hessian.diagonal() + 1e-300, used)) > 1e-10:
            raise NoMinimum(among=used)
        for _ in range(0 if pivot > CLEAR else 3):
            w = kinks.searched(hessian, hessian @ w - self._slope(w, penalties), w)
        return w

    def _slope(self, w: Any, penalties: Penalties | None) -> Any:
        """From the residuals themselves, which keep the digits that the normal equations lose."""
        slope = np.zeros(len(w))
        for rows, stored in self.design.blocks():
            excess = (block := stored.as_floats()).times(w) - self.target[rows]
            slope += block.back(excess if self.weights is None else self.weights[rows] * excess)
        return 2 * slope + (penalties.matrix @ w + penalties.linear if penalties else 0)


def _by_qr(design: Design, target: Any, weights: Any, penalties: Penalties | None) -> Any:
    """The penalty becomes extra rows."""
    if is_sparse(design.x):
        raise NoMinimum
    roots = np.ones(len(target)) if weights is None else np.sqrt(weights)
    x, y = design.full() * roots[:, None], target * roots
    if penalties and (among := penalties.matrix.diagonal() > 0).any():
        rows = np.zeros((among.sum(), design.width))
        rows[:, among] = np.linalg.cholesky(penalties.matrix[among][:, among] / 2).T
        x, y = np.vstack([x, rows]), np.append(y, np.linalg.solve(rows[:, among].T, -penalties.linear[among] / 2))
    peaks = np.abs(x).max(0)
    if len(x) < design.width or not peaks.all():
        raise NoMinimum
    scale = 2.0 ** np.round(np.log2(peaks))  # powers of two, so that scaling rounds nothing
    q, r, order = qr(x := x / scale, mode="economic", pivoting=True)
    if abs(r[-1, -1]) <= COLLINEAR * abs(r[0, 0]):
        raise NoMinimum
    w = np.zeros(design.width)
    for _ in range(2):
        w[order] += solve_triangular(r, q.T @ (y - x @ w))
    return w / scale
