"""The course's way of writing a derivation."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra.notation import Call, Expected
from derive.algebra.printing.latex import LatexPrinter
from derive.errors import DeriveError
from derive.inference.steps import Step
from derive.model.syntax import plain_name
from derive.notes.document import Notation

if TYPE_CHECKING:
    from derive.derivation import Derivation

CHOICES = {"detail": ("brief", "normal", "full"), "log": ("ln", "log")}
NAME = re.compile(r"[^\W\d_]\w{0,40}")
LABEL = re.compile(r"[A-Za-z0-9:.-]*")


@dataclass(frozen=True)
class Options:
    detail: str = "normal"
    log: str = "ln"
    symbols: Mapping[str, str] = field(default_factory=dict)  # the model's name -> the name to print
    numbered: bool = False
    label: str = ""  # the start of the equations' labels; it implies `numbered`
    data: Mapping[str, Any] | None = None  # the inputs of the worked example, as `d.function()` takes them
    labels: Any = None  # the categories in those data, as `d.function` takes them
    figures: bool = False

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise DeriveError(f"{name} is {' or '.join(choices)}, not {getattr(self, name)!r}")
        if not LABEL.fullmatch(self.label):
            raise DeriveError(f"the label {self.label!r} may hold only the letters a to z, digits, ':', '.' and '-'")
        if self.figures and not self.data:
            raise DeriveError("figures are drawn from numbers: give them with --data or --set (in Python, data=)")

    def notation(self, derivation: "Derivation") -> Notation:
        names = {_name(old): _name(new) for old, new in self.symbols.items()}
        if names:
            _check_names(derivation, names)
        return Notation(derivation.order, names, self.log, self.label or self._own_label(derivation))

    def _own_label(self, derivation: "Derivation") -> str:
        """Made from what is derived, so that it is the same in every run and differs between derivations."""
        if not self.numbered:
            return ""
        from hashlib import sha256

        return f"eq:{derivation.method}-{sha256(f'{derivation.text}{self}'.encode()).hexdigest()[:6]}"


def _name(typed: str) -> str:
    name = plain_name(typed.strip().removeprefix("\\"))
    if not NAME.fullmatch(name):
        raise DeriveError(f"'{typed}' is not a name; write symbols as in a model, such as p, lambda, N_H or x_bar")
    return name


def _check_names(derivation: "Derivation", names: Mapping[str, str]) -> None:
    """Two symbols that print alike would make true steps false."""
    symbols = sorted(set(_symbols_of(derivation.steps)), key=str)
    plain, renamed = LatexPrinter(derivation.order), LatexPrinter(derivation.order, names)
    for old, new in names.items():
        alone = LatexPrinter(derivation.order, {old: new})
        if old != new and all(alone.show(symbol) == plain.show(symbol) for symbol in symbols):
            own = ", ".join(symbol.name for symbol in symbols if "_hat" not in symbol.name)
            raise DeriveError(f"the notes have no symbol {old}; they use {own}")
    seen: dict[str, sp.Symbol] = {}
    for symbol in symbols:
        other = seen.setdefault(renamed.show(symbol), symbol)
        if plain.show(other) != plain.show(symbol):
            raise DeriveError(f"{other} and {symbol} would print alike; give one of them another symbol")


def _symbols_of(value: Any) -> Iterator[sp.Symbol]:
    """The variables in steps. The p of p(x | theta) is none."""
    if isinstance(value, sp.Symbol):
        yield value
    elif isinstance(value, Step):
        yield from _symbols_of([value.lines, *value.details.values()])
    elif isinstance(value, sp.Basic):
        yield from _symbols_of(value.args[isinstance(value, (Call, Expected)) :])
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _symbols_of(item)
