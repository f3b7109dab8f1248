"""The working as data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

import sympy as sp


@dataclass(frozen=True)
class Step:
    """One move. `rule` names it, and names its sentence in the templates; `details` are what that sentence mentions."""

    rule: str
    lines: tuple[sp.Basic, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)


def step(rule: str, *lines: sp.Basic, **details: Any) -> Step:
    return Step(rule, lines, details)


Failure = Literal["unbounded", "endless", "flat", "empty"]


@dataclass(frozen=True)
class Need:
    """A condition on the data, and what happens without it.

    unbounded: the objective grows without bound as the unknown nears `edge`; endless: it keeps rising towards
    `edge`, which is not attained; flat: it has no single peak in the unknown; empty: no value fits the data.
    """

    condition: sp.Basic
    failure: Failure
    unknown: sp.Symbol
    edge: sp.Expr | None = None


class NoEstimate(Exception):
    """Raised by a strategy that has shown that no data have an estimate."""

    def __init__(self, steps: list[Step], need: Need, path: Mapping[sp.Symbol, sp.Expr] | None = None) -> None:
        self.steps, self.need, self.path = steps, need, path or {}  # the path holds the other unknowns' values
