"""The claim of a line in a worked example."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Reduction, symbols_in
from derive.algebra.terms import find, substitute
from derive.inference.judge import Judge
from derive.inference.steps import Claim
from derive.notes.numerals import DIGITS, Grid, Numeral, PutIn, Ratio


@dataclass(frozen=True, eq=False)
class Rounds(Claim):
    """name = ... = number: each side that is written in numbers gives the value, to the digits that are shown."""

    value: Any

    def holds(self, judge: Judge) -> bool:
        last = self.line.args[-1]
        if np.ndim(self.value) or not np.isfinite(self.value):
            return not np.ndim(self.value) or last == Grid.of(self.value)
        is_exact = self.line.args[1].name == "="  # otherwise rounded numbers were put in, and their errors may grow
        sides = [_in_numbers(side) for side in (self.line.args[2::2] if is_exact else [last])]
        plain = [side for side in sides if not symbols_in(side) and not find(side, Reduction)]
        close = [np.isclose(evaluate(side, {}), self.value, rtol=10 ** (1 - DIGITS), atol=1e-12) for side in plain]
        return bool(close) and all(close)


def _in_numbers(side: sp.Expr) -> sp.Expr:
    def number(node: sp.Expr) -> sp.Expr:
        if isinstance(node, PutIn):
            return _in_numbers(node.args[0])
        return sp.Rational(*node.args) if isinstance(node, Ratio) else sp.Rational(node.args[0].name)

    return substitute(side, {node: number(node) for node in find(side, (PutIn, Ratio, Numeral))})
