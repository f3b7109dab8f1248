"""What the inputs of a block with arrays must meet."""

import operator
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.functions import FUNCTIONS
from derive.algebra.nodes import Node, any_of, symbols_in
from derive.algebra.printing.text import TextPrinter
from derive.algebra.terms import is_inequality, is_strict, slack
from derive.errors import DataError
from derive.numeric.compiler.entrywise import Program
from derive.numeric.compiler.kernels import everywhere

Places = Callable[[int], list[int]]


class _IsWhole(Node):
    pass


class _Same(Node):
    """Equal, with no allowance for rounding."""


FUNCTIONS.update({_IsWhole: lambda z: z == np.floor(z), _Same: operator.eq})


class Conditions:
    """The error names the first value that does not meet them."""

    def __init__(self, conditions: Iterable[sp.Basic], whole: Iterable[sp.Expr] = ()) -> None:
        self.messages = {each: TextPrinter().show(each) for each in conditions}
        self.messages |= {_IsWhole(each): f"{TextPrinter().show(each)} to be a whole number" for each in whole}
        self.program, self.together = Program(self.messages), Program(_with_flags_merged(list(self.messages)))

    def require(self, values: Mapping[str, Any], rows: Places | None = None) -> None:
        """`rows` gives the places of the values, where they are not all of the data."""
        if all(map(everywhere, self.together(values))):
            return
        for (condition, message), holds in zip(self.messages.items(), self.program(values), strict=True):
            if not everywhere(holds):
                place = np.unravel_index(np.argmin(holds), holds.shape)
                names = sorted(name.name for name in symbols_in(condition))
                found = " and ".join(_described(name, values[name], place, rows) for name in names)
                name = next((name for name in names if np.ndim(values[name])), names[0])
                at = _place_in(values[name], place, rows)
                raise DataError.at(f"the model needs {message}, but {found}", name, at)


def _with_flags_merged(conditions: list[sp.Basic]) -> list[sp.Basic]:
    """0 <= x, x <= 1, x is whole -> x = 0 or x = 1, which is under half the work."""
    bounds = {slack(each): each for each in conditions if is_inequality(each) and not is_strict(each)}
    for whole in [each for each in conditions if isinstance(each, _IsWhole)]:
        if (x := whole.args[0]) in bounds and 1 - x in bounds:
            others = [each for each in conditions if each not in (whole, bounds[x], bounds[1 - x])]
            conditions = [*others, any_of(_Same(x, sp.S.Zero), _Same(x, sp.S.One))]
    return conditions


def _place_in(array: Any, place: tuple[Any, ...], rows: Places | None) -> list[int]:
    """The indices in the input itself, which may have been broadcast."""
    if not np.ndim(array):
        return []
    own = [int(min(at, size - 1)) for at, size in zip(place[-array.ndim :], array.shape, strict=True)]
    return rows(own[0]) if rows else own


def _described(name: str, array: Any, place: tuple[Any, ...], rows: Places | None) -> str:
    value = np.asarray(array)[tuple(_place_in(array, place, None))]
    return f"{name}{_place_in(array, place, rows) or ''} is {value:g}"
