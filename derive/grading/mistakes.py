"""Names a wrong answer by its value, beside other estimates that are derived from the same model."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from derive.algebra.quadrature import Array
from derive.grading.verdict import Counterexample

# The first that fits names the mistake. Under MAP, to ignore a bound may give the MLE too, but says more.
ORDER = ["shape", "boundary", "mle-for-map", "posterior-mean", "unbiased", "reciprocal", "sign", "moments"]
ORDER += ["parametrisation", "other-root", "factor"]


@dataclass(frozen=True)
class Miss:
    """A formula that is not the estimate. It is compared over many data sets, or over the entries for one."""

    example: Counterexample | None = None
    values: Array | None = None
    truth: Array | None = None
    rivals: Mapping[str, Callable[[], Iterable[Array]]] = field(default_factory=dict)  # by the name of the mistake
    signs: Mapping[str, Callable[[], bool]] = field(default_factory=dict)  # tests for those that are no estimator
    tolerance: float = 1e-4


def close(left: Any, right: Any, tolerance: float = 1e-6) -> Any:
    return np.abs(left - right) <= tolerance * np.abs(right) + 1e-10


def name_mistake(miss: Miss) -> str | None:
    return next((name for name in ORDER if _is_made(miss, name)), None)


def _is_made(miss: Miss, name: str) -> bool:
    values, truth = miss.values, miss.truth
    if name in miss.signs:
        return miss.signs[name]()
    if values is None or truth is None:
        return False
    if name == "factor":
        ratios = np.ravel(values / truth)[np.abs(np.ravel(truth)) > 1e-9]
        return len(ratios) > 1 and ratios[0] != 0 and close(ratios, ratios[0]).all() and not close(ratios[0], 1)
    rivals = {"reciprocal": lambda: [1 / truth], "sign": lambda: [-truth], **miss.rivals}
    return name in rivals and any(_is_rival(values, truth, rival, miss.tolerance) for rival in rivals[name]())


def _is_rival(values: Array, truth: Array, rival: Array, tolerance: float) -> bool:
    """Where it has a value that is not the truth, which must be often enough to tell."""
    exists = np.isfinite(rival) & ~close(rival, truth)
    return bool(np.mean(exists) >= 0.3 and np.mean(close(values, rival, tolerance), where=exists) >= 0.9)
