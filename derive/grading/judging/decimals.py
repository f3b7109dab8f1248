"""Decimals that a student has rounded."""

import sympy as sp

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import symbols_in
from derive.algebra.terms import find
from derive.grading.nodes import Named
from derive.grading.reading.statements import Side
from derive.grading.reading.syntax import leaves


def is_rounded(side: Side, truth: float) -> bool:
    """Whether the side is a decimal, with two significant digits or more, to which the truth rounds."""
    parts = leaves(side.tree)
    numbers = [part for part in parts if part.type == "NUMBER"]
    is_scientific = len(numbers) == 3 and numbers[1] == "10"
    if (
        symbols_in(side.value)
        or not (is_scientific or len(numbers) == 1)
        or any(part.type in ("FUNC", "NAME") for part in parts)
    ):
        return False
    digits = numbers[0].lower().partition("e")[0]
    significant = digits.replace(".", "").lstrip("0")
    value = float(evaluate(side.value, {}))
    unit = abs(value) / int(significant) if significant else 0
    return len(significant) >= 2 and abs(value - truth) <= unit * (0.5 + 1e-9)


def rounded_decimals(formula: sp.Basic, model: sp.Basic, is_arithmetic: bool = False) -> dict[sp.Basic, sp.Basic]:
    """Each decimal that may stand for a longer one, as 0.333 may and 0.5 may not, with half a unit added to it.

    In arithmetic on the exercise's numbers, 0.69 and 1.0 may too. The constants of the model are exact.
    """
    moved, exact = {}, {abs(number) for number in find(model, sp.Rational)}
    for number in find(formula, Named):
        text, value = number.args
        if value.is_Rational and value not in exact:
            digits = text.name.lower().partition("e")[0].replace(".", "").lstrip("0")
            is_long = not value.is_Integer and len(digits.rstrip("0")) >= 3
            if is_long or (is_arithmetic and "." in text.name and len(digits) >= 2):
                moved[number] = Named(text, value + value / int(digits) / 2)
    return moved
