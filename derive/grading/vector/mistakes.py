"""Names the mistake in a wrong vector estimate, and shows an entry in which it differs."""

from typing import Any

import numpy as np

from derive.grading.vector.claims import VectorClaim
from derive.grading.vector.question import Sample, VectorKey
from derive.grading.verdict import Counterexample


def matches(array: Any, truth: Any, tolerance: float = 1e-6) -> bool:
    array, truth = np.squeeze(array), np.squeeze(truth)
    return array.shape == truth.shape and np.allclose(array, truth, tolerance, tolerance / 100 * np.abs(truth).max())


def name_mistake(key: VectorKey, claim: VectorClaim, sample: Sample, array: Any, truth: Any) -> str | None:
    name, sample_point = str(claim.target), key.sample_point(sample)
    count, sizes = sample_point[key.derivation.work.n], [np.size(sample_point[unknown]) for unknown in key.hats]
    is_spread = claim.exponent == 2 or truth.ndim == 2 and truth.shape == truth.T.shape and np.allclose(truth, truth.T)
    rivals = [
        *(
            (mistake, each[name] ** claim.exponent)
            for mistake, each in key.rivals.items()
            if not sample and name in each
        ),
        *(("unbiased", truth * count / (count - lost)) for lost in (1, *sizes, sum(sizes) - 1) if is_spread),
        ("reciprocal", 1 / truth),
        ("sign", -truth),
        *([("factor", truth * array.flat[0] / truth.flat[0])] if truth.size > 1 else []),
    ]
    return next((mistake for mistake, rival in rivals if matches(array, rival)), None)


def counterexample(key: VectorKey, claim: VectorClaim, sample: Sample, array: Any, truth: Any) -> Counterexample:
    place = np.unravel_index(np.argmax(np.nan_to_num(np.abs(array - truth), nan=np.inf)), truth.shape)
    name = (
        str(claim.target)
        + (f"{[int(k) + 1 for k in place]}" if place else "")
        + (f"^{claim.exponent}" if claim.exponent != 1 else "")
    )
    inputs = {each: np.asarray(value).tolist() for each, value in key.inputs(sample).items()}
    return Counterexample(inputs, name, float(array[place]), float(truth[place]))
