"""Identifiers that are readable, distinct, and free in the target language."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from itertools import count

import sympy as sp

LONGEST = 40


def plain(wish: str) -> str:
    """größe -> grosse, sigma^2 -> sigma_sq, #softness -> softness"""
    letters = unicodedata.normalize("NFKD", wish.replace("^2", "_sq").replace("ß", "ss"))
    spelled = "".join(c if c.isascii() else f"u{ord(c):x}" for c in letters if not unicodedata.combining(c))
    name = re.sub(r"[\W_]+", "_", spelled).strip("_")[:LONGEST]
    return name if name[:1].isalpha() else f"value_{name}".rstrip("_")


class Names:
    """Each key gets its identifier when it is first asked for. `fold` maps names that the language confuses to one."""

    def __init__(
        self, reserved: Iterable[str], wishes: Mapping[sp.Symbol, str], fold: Callable[[str], str] = str
    ) -> None:
        self.wishes, self.fold = wishes, fold
        self.reserved = set(map(fold, reserved))
        self.given: dict[object, str] = {}
        self._taken: set[str] = set()

    def __call__(self, key: sp.Symbol | str) -> str:
        if key not in self.given:
            self.keep(key, self._free(plain(key if isinstance(key, str) else self.wishes.get(key, key.name))))
        return self.given[key]

    def keep(self, key: object, name: str) -> None:
        self.given[key] = name
        self._taken.add(self.fold(name))

    def fresh(self, wish: str) -> str:
        self.keep(object(), name := self._free(plain(wish)))
        return name

    def scope(self) -> "Names":
        """For another function, which knows the names so far and adds its own."""
        inner = Names(self.reserved, self.wishes, self.fold)
        inner.given, inner._taken = dict(self.given), set(self._taken)
        return inner

    def _free(self, wish: str) -> str:
        first = f"{wish}_" if self.fold(wish) in self.reserved else wish
        options = (first if number == 1 else f"{wish}_{number}" for number in count(1))
        return next(name for name in options if self.fold(name) not in self._taken)
