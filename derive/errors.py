"""Every error that derive raises for a bad model, data set or file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

# unbounded: the objective grows without bound; endless: it keeps rising towards an edge that is not attained;
# flat: it has no single peak; empty: no value of the unknowns can produce the data.
Cause = Literal["unbounded", "endless", "flat", "empty"]


class DeriveError(ValueError):
    """The base of all errors that derive raises on purpose."""


@dataclass(frozen=True)
class Span:
    """A place in the text that the user typed."""

    text: str
    start: int
    end: int

    def underline(self, hint: str = "") -> str:
        first = max(self.text.rfind("\n", 0, self.start) + 1, self.start - 60)
        line = self.text[first : self.start + 100].split("\n")[0].replace("\t", " ")
        column = self.start - first
        marks = "^" * max(1, min(self.end - self.start, len(line) - column))
        return f"    {line}\n    {' ' * column}{marks} {hint}".rstrip()


class ModelError(DeriveError):
    """The model is wrong. The message underlines the place and suggests the fix."""

    def __init__(self, problem: str, span: Span | None = None, hint: str = "") -> None:
        self.problem, self.span, self.hint = problem, span, hint
        where = span.underline(hint) if span else f"    {hint}"
        super().__init__(f"{problem}\n{where}".rstrip())

    def __reduce__(self) -> tuple[type, tuple[str, Span | None, str]]:
        return type(self), (self.problem, self.span, self.hint)


class UnsupportedError(ModelError):
    """The model may be sound, but derive cannot solve it, and does not guess."""


class DataError(DeriveError):
    """The inputs do not fit the model. `name` is the input or unknown at fault; `row` and `column` start at 0."""

    def __init__(
        self, message: str, *, name: str | None = None, row: int | None = None, column: int | None = None
    ) -> None:
        super().__init__(message)
        self.name, self.row, self.column = name, row, column

    @classmethod
    def at(cls, message: str, name: str, place: Sequence[int]) -> "DataError":
        """For the entry of an input with these indices."""
        row, column, *_ = *place, None, None
        return cls(message, name=name, row=row, column=column)


class NoEstimateError(DataError):
    """It is established that the objective has no single maximum for these inputs."""

    def __init__(
        self, message: str, *, cause: Cause | None = None, name: str | None = None, row: int | None = None
    ) -> None:
        super().__init__(message, name=name, row=row)
        self.cause = cause


class SearchError(DataError):
    """The search did not find a maximum that it can vouch for. There may be one."""


class CheckError(DeriveError):
    """One of derive's own steps failed its check, so the derivation is withheld."""

    @classmethod
    def unconfirmed(cls, claim: str) -> "CheckError":
        return cls(f"derive could not confirm one of its own steps ({claim}), so it gives no result")
