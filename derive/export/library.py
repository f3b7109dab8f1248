"""The routines in templates/code: the search, and the functions that a language lacks, each written once.

They keep to a subset of Python that C, JavaScript and R can all express:

- Values are floating-point numbers unless annotated `int` or `bool`; `/` never rounds; no operation raises.
- Arrays come from `zeros(N)`, count from 0, and are copied by `a[:] = b`. A parameter is `values` if it is only read.
- A routine changes only its own variables and the fields of the `Task`, because R passes everything else by value.
- `for k in every(N, like)` is a loop whose turns are independent. Python and R take them all at once, and for all the
  observations in `like`; the arrays that it fills are read only by `total_of` and `at_largest`.
- A variable lives in the block that first assigns it. A comment has a line of its own.
- `if SETTING:` is settled as the routine is printed. An `@elementwise` routine also serves whole arrays.

A routine that uses the operations of matrices.py goes to Python and R only, so it may also return arrays, pass
functions and raise errors.
"""

import ast
import math
import re
from collections.abc import Collection, Iterable, Mapping
from copy import deepcopy
from functools import cache
from typing import Any

from derive.export.tree import assign, compare, names_in, target_of
from derive.files import TEMPLATES

FOLDER = TEMPLATES / "code"
COMMENT = re.compile(r"^( *)# (.*)$", re.MULTILINE)


def native(name: str, ending: str, prefix: str) -> list[str]:
    """The lines of a routine that is written in the language itself, because it deals with the language's types."""
    path = FOLDER / "native" / f"{name}.{ending}"
    return path.read_text("utf-8").replace("OWN_", prefix).splitlines() if path.is_file() else []


@cache
def routines() -> dict[str, list[ast.stmt]]:
    """Each definition by its name, after the comments that stand above it."""
    found: dict[str, list[ast.stmt]] = {}
    for path in sorted(FOLDER.glob("*.py")):
        text = COMMENT.sub(lambda line: f"{line[1]}{line[2]!r}", path.read_text("utf-8"))
        pending: list[ast.stmt] = []
        statement: Any
        for statement in ast.parse(text).body:
            pending.append(statement)
            if not isinstance(statement, ast.Expr):
                found[target_of(statement) or statement.name], pending = pending, []
    return found


def is_elementwise(name: str) -> bool:
    return name in routines() and bool(getattr(routines()[name][-1], "decorator_list", None))


def takes_numbers(name: str) -> bool:
    """Whether a routine must be called for one entry of an array at a time."""
    definition: Any = routines()[name][-1] if name in routines() else None
    return definition and not is_elementwise(name) and not any(each.annotation for each in definition.args.args)


def routine(name: str, settings: Mapping[str, Any]) -> list[ast.stmt]:
    return [_Settled(settings).visit(deepcopy(statement)) for statement in routines()[name]]


def needed(
    body: Iterable[ast.AST], own: Mapping[str, ast.stmt], settings: Mapping[str, Any], built_in: Collection[str]
) -> list[ast.stmt]:
    """The definitions that the body reaches, each after those that it uses. `own` were written for this model."""
    found: dict[str, list[ast.stmt]] = {}
    seen = set(built_in)

    def reach(trees: Iterable[ast.AST]) -> None:
        for name in _uses(trees):
            if name not in seen and (definition := _definition(name, own, settings)):
                seen.add(name)
                reach(definition)
                found[name] = definition

    reach(body)
    constants = [name for name in (*settings, *routines()) if name in found and name.isupper()]
    return [statement for name in dict.fromkeys([*constants, *found]) for statement in found[name]]


def _uses(trees: Iterable[ast.AST]) -> list[str]:
    """Functions, types and constants. A variable may share its name with a function, but not with the others."""
    trees = list(trees)
    called = names_in(each.func for tree in trees for each in ast.walk(tree) if isinstance(each, ast.Call))
    return [name for name in names_in(trees) if name in called or not name.islower()]


def _definition(name: str, own: Mapping[str, ast.stmt], settings: Mapping[str, Any]) -> list[ast.stmt]:
    if name in own:
        return [own[name]]
    if name in settings:
        value = settings[name]
        return [assign(name, ast.List([*map(ast.Constant, value)]) if isinstance(value, tuple) else value)]
    return routine(name, settings) if name in routines() else []


class _Settled(ast.NodeTransformer):
    """Takes the branches that the settings choose, and spells out what only Python has."""

    def __init__(self, settings: Mapping[str, Any]) -> None:
        self.settings = settings

    def visit_If(self, node: ast.If) -> Any:
        self.generic_visit(node)
        if isinstance(node.test, ast.Name) and node.test.id in self.settings:
            return node.body if self.settings[node.test.id] else node.orelse
        return node

    def visit_Raise(self, node: Any) -> ast.stmt:
        return ast.Raise(node.exc.args[0])

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(getattr(math, node.id)) if node.id in ("inf", "nan") else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        parts = [compare(sides[at], type(sign), sides[at + 1]) for at, sign in enumerate(node.ops)]
        return ast.BoolOp(ast.And(), parts) if len(parts) > 1 else node
