"""Judging short answers: derive against Math-Verify, on the same labelled answers. Needs `pip install math-verify`."""

import json
import logging
import statistics
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import math_verify
from sympy.core.cache import clear_cache

import derive

ANSWERS = Path(__file__).parents[1] / "tests" / "cases" / "textbook_answers.jsonl"
ROUNDS = 3


@cache
def derived(method: str, model: str) -> "derive.Derivation":
    derivation = getattr(derive, method)(model)
    derivation.check(f"{next(iter(derivation.estimates))} = 12345")  # draws its samples and derives its rivals
    return derivation


def ours(case: dict) -> bool:
    return derived(case["method"], case["model"]).check(case["answer"]).verdict == "correct"


def ours_in_full(case: dict) -> bool:
    return derived(case["method"], case["model"]).check(case["answer"]).as_dict()["verdict"] == "correct"


@cache
def gold(formula: str) -> list:
    return math_verify.parse(f"${formula}$")


def theirs(case: dict) -> bool:
    """The gold answer is parsed beforehand, as our model is derived beforehand."""
    answer = case["answer"]
    is_delimited = any(mark in answer for mark in ("$", r"\(", r"\["))
    return math_verify.verify(gold(case["gold"]), math_verify.parse(answer if is_delimited else f"${answer}$"))


def forget() -> None:
    """A class hands in each answer once, so neither side may remember one from the round before."""
    clear_cache()
    for function in vars(math_verify.parser).values():
        getattr(function, "cache_clear", lambda: None)()


def measured(judge: Callable[[dict], bool], cases: list[dict]) -> tuple[list[float], list[bool]]:
    forget()
    seconds, verdicts = [], []
    for case in cases:
        start = time.process_time()
        verdicts.append(judge(case))
        seconds.append(time.process_time() - start)
    return seconds, verdicts


def main() -> None:
    logging.disable()
    cases = [json.loads(line) for line in ANSWERS.read_text("utf-8").splitlines()]
    for case in cases:
        derived(case["method"], case["model"]), gold(case["gold"])
    labels = [case["verdict"] == "correct" for case in cases]
    judges = {"Math-Verify": theirs, "derive": ours, "derive, with `read_as` and feedback": ours_in_full}
    print("| checker | mean ms | median ms | times faster (mean) | right verdicts | wrong answers accepted |")
    print("|---|---|---|---|---|---|")
    means = []
    for name, judge in judges.items():
        seconds, verdicts = min((measured(judge, cases) for _ in range(ROUNDS)), key=lambda run: sum(run[0]))
        means.append(statistics.mean(seconds))
        pairs = list(zip(verdicts, labels, strict=True))
        right, fooled = sum(got == want for got, want in pairs), sum(got and not want for got, want in pairs)
        times = f"{1000 * means[-1]:.2f} | {1000 * statistics.median(seconds):.2f} | {means[0] / means[-1]:.1f}"
        print(f"| {name} | {times} | {right} of {len(cases)} | {fooled} |")


if __name__ == "__main__":
    main()
