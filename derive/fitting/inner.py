"""Fits of the scalar blocks that a kernel runs inside itself, such as that of one group."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from derive.inference.blocks.scalar import ScalarBlock
from derive.numeric.function import Estimator

if TYPE_CHECKING:
    from derive.fitting.fit import Fit

_estimator_of = lru_cache(32)(Estimator)


def scalar_fit(block: ScalarBlock, /, **inputs: Any) -> "Fit":
    from derive.fitting.fit import Fit  # which comes here in turn

    return Fit(block, _estimator_of(block), inputs)


def scalar_errors(block: ScalarBlock, /, **inputs: Any) -> dict[str, Any]:
    return scalar_fit(block, **inputs).stderr


def scalar_log_likelihood(block: ScalarBlock, /, **inputs: Any) -> Any:
    return scalar_fit(block, **inputs).log_likelihood
