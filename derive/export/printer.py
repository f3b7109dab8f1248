"""A whole file. A language supplies its tables, and the outside of the main function."""

import ast
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar

from derive.errors import DeriveError
from derive.export import library
from derive.export.header import header
from derive.export.lines import commented, wrapped
from derive.export.names import Names
from derive.export.recipe import Recipe
from derive.export.search import MainWalker
from derive.export.statements import Statements


class Printer(Statements):
    TITLE: ClassVar[str]
    ENDING: ClassVar[str]
    RESERVED: ClassVar[str]  # names that no variable may have

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe.name)
        self.recipe = recipe
        self.optional: list[str] = []  # arguments that may be left out
        if recipe.name in self.taken():
            raise DeriveError(f"'{recipe.name}' has a meaning of its own in {self.TITLE}; choose another name")
        self.names = Names([*self.RESERVED.split(), *self.globals, *map(self.own, self.shared)], recipe.wishes)
        for symbol in sorted(recipe.inputs, key=lambda each: each.name in self.names.reserved):
            self.name_input(symbol)

    def taken(self) -> list[str]:
        """What the function itself may not be called."""
        return self.RESERVED.split()

    def name_input(self, symbol: Any) -> None:
        self.names(symbol)

    def source(self) -> str:
        lines = self.code()
        lines = [*commented(self.notes(), self.COMMENT), "", *self.imports("\n".join(lines)), *lines]
        return "\n".join(part for line in lines for part in self.fitted(line)).rstrip() + "\n"

    def notes(self) -> list[str]:
        return header(self.recipe, self.names, self.usage())

    def imports(self, code: str) -> list[str]:
        return []

    def code(self) -> list[str]:
        walker = MainWalker(self.recipe, self.names, self.ON_ARRAYS is not None)
        body = walker.body()
        helpers = library.needed(body, walker.definitions, walker.settings, self.FORMS)
        readers = self.natives(
            (["sample"] if self.recipe.samples else []) + (["number"] if self.recipe.numbers else [])
        )
        return self.file(body, [*readers, *self.definitions(helpers)])

    def usage(self) -> list[str]:
        raise NotImplementedError

    def file(self, body: list[ast.stmt], helpers: list[str]) -> list[str]:
        raise NotImplementedError

    def fitted(self, line: str) -> list[str]:
        return wrapped(line, self.INDENT, self.COMMENT)

    def reading(self) -> Iterator[str]:
        """Where inputs have no declared type: each becomes an array or a number, and the lengths must agree."""
        recipe, names = self.recipe, self.names
        for symbol in recipe.inputs:
            reader = self.own("number" if symbol in recipe.numbers else "sample")
            yield self.form("assign", names(symbol), f"{reader}({names(symbol)}, {self.quoted(symbol.name)})")
        for index, (first, *others) in recipe.samples.items():
            count = names(recipe.sizes[index])
            yield self.declared(ast.Name(count), "", ast.Name(count), self.form("length", names(first)))
            for other in others:
                unequal = self.form("unequal", names(other), names(first))
                message = self.quoted(f"{first} and {other} share an index, but their lengths differ")
                yield from self.opened(self.form("if", unequal), self.indented([self.form("raise", message)]))

    def natives(self, names: Iterable[str]) -> list[str]:
        found = (library.native(name, self.ENDING, self.own("")) for name in names)
        return [line for lines in found if lines for line in ("",) * self.GAP + tuple(lines)]
