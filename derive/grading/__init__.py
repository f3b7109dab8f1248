"""Judges answers and worked solutions by value, on seeded samples from the model."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from derive.errors import DeriveError, NoEstimateError
from derive.grading import hedges
from derive.grading.marking import Marking
from derive.grading.question import Question
from derive.grading.reading.statements import read_work
from derive.grading.reading.syntax import Unreadable
from derive.grading.reading.tokens import with_decimal_commas
from derive.grading.topics import no_estimate, parts_of, topic_results
from derive.grading.verdict import Verdict, unreadable

if TYPE_CHECKING:
    from derive.derivation import Derivation

MAX_LENGTH = 50_000


def check(derivation: "Derivation", text: str, ask: Any = None, /, **inputs: Any) -> Verdict:
    """`ask` is some of the unknowns, or posterior, fisher or bias. `inputs` are the exercise's numbers."""
    if not isinstance(text, str):
        raise DeriveError(f"an answer is text, not {type(text).__name__}")
    if len(text) > MAX_LENGTH:
        return Verdict("unreadable", line=1, problem=f"The answer is longer than {MAX_LENGTH} characters.")
    verdict = _check(derivation, text, ask, inputs)
    if verdict.verdict == "correct" or (other := with_decimal_commas(text)) == text:
        return verdict
    second = _check(derivation, other, ask, inputs)
    return second if second.verdict == "correct" else verdict


@np.errstate(all="ignore")
def _check(derivation: "Derivation", text: str, ask: Any, inputs: Mapping[str, Any]) -> Verdict:
    try:
        if hasattr(derivation, "sample"):
            from derive.grading.vector.marking import check_vectors

            return check_vectors(derivation, text, ask, inputs)  # type: ignore[arg-type]
        return _check_scalar(Question(derivation, ask, inputs), text)  # type: ignore[arg-type]
    except NoEstimateError:  # for the exercise's data, where to say so is the answer
        if hedges.denial(text) is None:
            raise
        return Verdict("correct", parts={"the estimate": True}, reading=lambda: "there is no estimate")
    except RecursionError:  # definitions can stack formulas that are each within the limits
        return Verdict("unreadable", line=1, problem="The answer is too deeply nested.")


def _check_scalar(question: Question, text: str) -> Verdict:
    work = read_work(text, question.words)
    if question.derivation.kind == "none":
        return no_estimate(question, work)
    marking = Marking(question, work)
    try:
        results = marking.results() if question.wants_estimates else []
        results += [result for topic in question.topics for result in topic_results(question, topic, work)]
        estimates = [question.names[unknown] for unknown in question.asked if question.wants_estimates]
        return marking.verdict(
            results, [*estimates, *(part for topic in question.topics for part in parts_of(question, topic))]
        )
    except Unreadable as failure:
        return unreadable(work.text, failure)
