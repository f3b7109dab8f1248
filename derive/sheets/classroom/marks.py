"""Each student's answer to each problem, with its verdict and its points."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from derive.errors import DeriveError
from derive.grading.verdict import Verdict
from derive.sheets import Problem, student_key
from derive.sheets.classroom.submissions import Submission, by_problem, problem_named

ABSENT = "absent"


@dataclass(frozen=True)
class Mark:
    student: str
    problem: Problem
    result: Verdict | None  # None if nothing was handed in

    @property
    def verdict(self) -> str:
        return self.result.verdict if self.result else ABSENT

    @property
    def score(self) -> float | None:
        """None for work that a person must mark."""
        share = self.result.score if self.result else 0
        return None if share is None else round(share * self.problem.points, 4)

    def feedback(self, hint: bool) -> str:
        return "Nothing was handed in." if self.result is None else self.result.hint if hint else self.result.feedback


@dataclass(frozen=True)
class Assignment:
    problems: Sequence[Problem]
    seed: int = 0
    students: Mapping[str, str] | None = None  # the class list, if each student had their own numbers

    def marks(self, student: str, handed_in: Sequence[Submission]) -> Iterator[Mark]:
        texts, doubt = self._texts(student, handed_in)
        for problem in self.problems:
            answers = texts.get(problem.name, [])
            if len(answers) == 1:
                yield Mark(student, problem, self._judged(problem, student, answers[0]))
            else:
                reason = f"There are {len(answers)} different submissions." if answers else doubt
                yield Mark(student, problem, Verdict("unreadable", problem=reason) if reason else None)

    def _texts(self, student: str, handed_in: Sequence[Submission]) -> tuple[dict[str, list[str]], str]:
        """The answers to each problem, and the reason to doubt that a problem without one was left out."""
        if self.students is not None and student_key(student) not in map(student_key, self.students):
            return {}, "This name is not on the class list, so its numbers are not known."
        names = [problem.name for problem in self.problems]
        texts: dict[str, list[str]] = {}
        doubt = ""
        for each in handed_in:
            name = problem_named(each.problem, names) if each.problem else None
            parts = {name: each.text} if name else {} if each.problem else by_problem(each.text, names)
            if each.fault or (each.text.strip() and not parts):
                unplaced = (
                    f"There is no problem '{each.problem}'."
                    if each.problem
                    else "No line such as 'Problem 1' was found."
                )
                doubt = each.fault or unplaced
            for name, text in parts.items():
                if text.strip() and text not in texts.setdefault(name, []):
                    texts[name].append(text)
        return texts, doubt

    def _judged(self, problem: Problem, student: str, text: str) -> Verdict:
        inputs = problem.inputs(self.seed, student if self.students is not None else None)
        verdict = problem.derivation.check(text, problem.ask, **inputs, **problem.labels)
        if verdict.verdict == "incorrect" and self.students is None and problem.is_drawn(True):
            own = problem.inputs(self.seed, student)
            if problem.derivation.check(
                text, problem.ask, **own, **problem.labels
            ).verdict == "correct" and _has_decimals(text):
                raise DeriveError(f"{student} seems to have had their own numbers; add the --students of derive sheet")
        return verdict


def _has_decimals(text: str) -> bool:
    """A short fraction could fit other numbers by chance."""
    return re.search(r"\d\.\d\d", text) is not None


def by_student(submissions: Sequence[Submission], listed: Sequence[str] = ()) -> dict[str, list[Submission]]:
    spelled = {student_key(student): student for student in listed}
    groups: dict[str, list[Submission]] = {student: [] for student in listed}
    for each in submissions:
        groups.setdefault(spelled.setdefault(student_key(each.student), each.student), []).append(each)
    return groups
