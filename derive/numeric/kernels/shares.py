"""The estimate for Dirichlet data, by Newton's method from the method of moments."""

from typing import Any

import numpy as np

from derive.algebra.functions import log_gamma, polygamma
from derive.errors import DataError, NoEstimateError, SearchError
from derive.inference.blocks.block import ArrayBlock
from derive.inference.stages import Proportions
from derive.numeric.checks import SUM_TOLERANCE
from derive.numeric.data import Data, dense, place_in
from derive.numeric.descent.newton import Minimum, NoMinimum, minimise
from derive.numeric.kernels.kernel import ArrayKernel, Arrays


def _curvature(alpha: Any) -> Any:
    return np.diag(polygamma(1, alpha)) - polygamma(1, alpha.sum())


class ProportionsKernel(ArrayKernel):
    def __init__(self, block: ArrayBlock, part: Proportions) -> None:
        super().__init__(block)
        self.name, self.parameter = part.data, part.parameter

    def _shares(self, data: Data) -> Any:
        x, name = dense(data, self.name), self.name
        if x.min() <= 0:
            place = place_in(x, int(x.argmin()))
            raise DataError.at(f"the model needs {name} > 0, but {name}{place} is {x.min():g}", name, place)
        if (gaps := np.abs((sums := x.sum(1, keepdims=True)) - 1)).max() > SUM_TOLERANCE:
            raise DataError(
                f"each row of {name} must sum to 1, but {name}[{gaps.argmax()}] sums to {sums[gaps.argmax(), 0]:.8g}",
                name=name,
                row=int(gaps.argmax()),
            )
        return x / sums

    def estimate(self, data: Data) -> Arrays:
        x = self._shares(data)
        logs, mean = np.log(x).mean(0), x.mean(0)

        def objective(alpha: Any, stride: int) -> tuple[float, Any, Any]:
            if not alpha.min() > 0:
                return np.inf, alpha, None
            value = log_gamma(alpha).sum() - log_gamma(alpha.sum()) - alpha @ logs
            return float(value), polygamma(0, alpha) - polygamma(0, alpha.sum()) - logs, _curvature(alpha)

        if not np.ptp(x, axis=0).any():
            raise NoEstimateError(
                f"no estimate: the rows of {self.name} are all equal, and the likelihood grows without bound",
                cause="unbounded",
                name=self.parameter,
            )
        start = mean * max((mean @ (1 - mean)) / x.var(0).sum() - 1, 0.01)
        try:
            end = minimise(objective, Minimum(start), noise=1e-14 * abs(log_gamma(start.sum())))
        except NoMinimum:
            raise SearchError(
                f"the search failed: it did not settle, as happens when the rows of {self.name} are nearly equal",
                name=self.parameter,
            ) from None
        return {self.parameter: end.point}
