"""Least squares as fast as its conditioning allows: Cholesky, then refinement, then QR."""

from typing import Any

import numpy as np
from scipy.linalg import qr, solve_triangular
from scipy.linalg.lapack import dpocon, dpotrf, dpotrs

from derive.numeric.vector.data import is_sparse
from derive.numeric.vector.design import COLLINEAR, Design
from derive.numeric.vector.lasso import Kinks
from derive.numeric.vector.newton import NoMinimum, is_regular
from derive.numeric.vector.penalties import Penalties

WELL, FAIRLY = 1e-3, 1e-9  # conditioned, by the reciprocal condition number of the scaled normal equations


def least_squares(design: Design, target: Any, weights: Any, penalties: Penalties | None) -> Any:
    """Minimise sum(weights*(target - X w)^2) plus the penalties."""
    matrix, vector = np.zeros((design.width, design.width)), np.zeros(design.width)
    for rows, block in design.blocks():
        share = None if weights is None else weights[rows]
        matrix = matrix + block.gram(share)
        vector = vector + block.back(target[rows] if share is None else share * target[rows])
    if not matrix.trace() < np.inf and not is_sparse(design.x):
        np.asarray_chkfinite(design.x)  # squares that merely overflow are left to QR
    if penalties:
        matrix, vector = matrix + penalties.matrix / 2, vector - penalties.linear / 2
    if penalties and penalties.kinks:
        return _with_kinks(2 * matrix, 2 * vector, penalties.kinks)
    scale = np.sqrt(matrix.diagonal())
    scaled = matrix / scale / scale[:, None]
    root, failed = dpotrf(scaled, clean=0)
    condition = 0 if failed or not np.isfinite(root.trace()) else dpocon(root, np.abs(scaled).sum(0).max())[0]
    if condition < FAIRLY and not (is_sparse(design.x) and condition > COLLINEAR):
        return _by_qr(design, target, weights, penalties)
    w = dpotrs(root, vector / scale)[0] / scale
    for _ in range(0 if condition > WELL else 1 if condition > 1e-6 else 3):
        residual = target - design.times(w)
        slope = design.back(residual if weights is None else weights * residual)
        w += (
            dpotrs(root, (slope - (penalties.matrix @ w + penalties.linear) / 2 if penalties else slope) / scale)[0]
            / scale
        )
    return w


def _with_kinks(matrix: Any, vector: Any, kinks: Kinks) -> Any:
    """The minimum is the only one if the columns that have a claim to be used are independent."""
    start = np.clip(0.0, kinks.lower, kinks.upper) if kinks.is_bounded else np.zeros(len(vector))
    w = kinks.lowest(matrix, vector, start)
    has_claim = np.abs(np.abs(matrix @ w - vector) - kinks.l1) <= 1e-9 * kinks.l1
    if not is_regular(matrix, matrix.diagonal() * 1e3 + 1e-300, kinks.is_free(w) | has_claim):
        raise NoMinimum(kinks.is_free(w) | has_claim)
    return w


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
