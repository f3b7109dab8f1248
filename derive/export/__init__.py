"""The estimator as source code in other languages.

plan -> recipe (tidied and named) -> portable program (a subset of Python's syntax tree) -> one printer a language.
SQL has no statements, so it is written from the recipe, with the same formulas.
"""

import re
from collections.abc import Collection
from importlib import import_module
from typing import TYPE_CHECKING, Any

from derive.errors import DeriveError

if TYPE_CHECKING:
    from derive.derivation import Derivation

ENDINGS = {"python": ("py",), "r": ("r",), "c": ("c", "h"), "javascript": ("js", "cjs"), "sql": ("sql",)}
LANGUAGES = {alias: language for language, endings in ENDINGS.items() for alias in (language, *endings)} | {"c99": "c"}
PLAIN_NAME = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,39}")


def source_code(
    derivation: "Derivation", language: str, name: str = "estimate", statistics: Collection[str] = (), **options: Any
) -> str:
    """`statistics` names the inputs of a function that takes them in place of the data. SQL takes `by` and `table`."""
    target = LANGUAGES.get(str(language).lower())
    if target is None:
        raise DeriveError(f"cannot write {language!r}; the languages are {', '.join(ENDINGS)}")
    if not isinstance(name, str) or not PLAIN_NAME.fullmatch(name):
        raise DeriveError(
            f"{name!r} cannot name a function: use a letter, then up to 39 letters, digits or underscores"
        )
    for option in options:
        if option not in ("by", "table"):
            raise DeriveError(f"code has no option '{option}'")
        if target != "sql":
            raise DeriveError(f"the option '{option}' is for SQL only")
    if not derivation.is_scalar:
        from derive.export.vector import write

        return write(derivation, target, name, statistics)
    from derive.export.recipe import make_recipe

    return import_module(f"{__name__}.{target}").write(make_recipe(derivation, name, statistics), **options)
