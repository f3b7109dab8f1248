"""A chain of common table expressions, and its links for formulas and checks.

Each link has one row a group, and reads the link before it as `s` and the observations as `o`.
"""

import ast
from collections.abc import Callable, Collection, Sequence

import sympy as sp

from derive.algebra.nodes import Either, Entry
from derive.export.formulas import Formulas
from derive.export.names import Names
from derive.export.plans import reads
from derive.export.program import message_of
from derive.export.recipe import Recipe
from derive.export.sql.formulas import SqlFormulas
from derive.export.sql.tables import literal
from derive.export.tree import call, negation
from derive.model.names import base_of
from derive.numeric.plan import Formula, Guard, Stage


class Chain:
    def __init__(self, recipe: Recipe, tables: list[str]) -> None:
        self.recipe = recipe
        self.names, self.links = Names([], recipe.wishes, str.lower), Names(tables, {}, str.lower)
        for symbol in recipe.inputs:
            self.names(symbol)
        self.printer = SqlFormulas(recipe.formulas().has(sp.Piecewise, sp.Max, sp.Min, Either))
        self.unbounded: set[sp.Symbol] = set()  # the values that may be infinite or NaN
        self.queries: dict[str, list[str]] = {}
        self.last, self.problem = "", ""  # the newest link, and its column that holds the first failure
        self.at_hand: list[sp.Symbol] = []
        self.checks: list[str] = []  # WHEN clauses that are still to be written

    def formulas(self, leaf: Callable[[sp.Basic], ast.expr | None]) -> Formulas:
        return Formulas(leaf, self.recipe.source.order, self.recipe.extents)

    def column(self, name: sp.Symbol, spelled: str) -> ast.expr:
        """The value of that name, as a formula reads it."""
        if name in self.unbounded:
            self.printer.unbounded.add(spelled)
        return call("real", spelled) if name in self.recipe.sizes.values() else ast.Name(spelled)

    def _translated(self, expr: sp.Basic, in_rows: Collection[sp.Symbol] = ()) -> ast.expr:
        def leaf(part: sp.Basic) -> ast.expr | None:
            if isinstance(part, Entry) or part in in_rows:
                return ast.Name(f"o.{self.names(base_of(part))}")
            return self.column(part, f"s.{self.names(part)}") if part.is_Symbol else None

        return self.formulas(leaf)(expr)

    def link(self, wish: str, query: list[str]) -> None:
        self.last = self.links(f"{wish}_{1 + sum(name.startswith(wish) for name in self.queries)}")
        self.queries[self.last] = query

    def _formulas(self, stages: Sequence[Stage]) -> None:
        """A link cannot read its own columns, so a formula that needs one starts another."""
        fresh: dict[sp.Symbol, str] = {}
        waiting = False  # whether a check needs one of them
        for stage in stages:
            if isinstance(stage, Guard):
                failed = self.printer.show(negation(self._translated(stage.condition)))
                self.checks.append(f"WHEN {failed} THEN {literal(message_of(stage))}")
                waiting = waiting or not reads(stage).isdisjoint(fresh)
            elif isinstance(stage, Formula):
                if not reads(stage).isdisjoint(fresh):
                    self._step(list(fresh.values()))
                    fresh, waiting = {}, False
                tree = self._translated(stage.value)
                fresh[stage.name] = f"{self.printer.real(tree)} AS {self.names(stage.name)}"
                if self.printer.may_be_infinite(tree):
                    self.unbounded.add(stage.name)
                self.at_hand.append(stage.name)
        if waiting:
            self._step(list(fresh.values()))
        self._step([*([] if waiting else fresh.values()), *self._problem()])

    def _problem(self) -> list[str]:
        if not self.checks:
            return []
        earlier = [f"WHEN s.{self.problem} IS NOT NULL THEN s.{self.problem}"] if self.problem else []
        clauses, self.checks, self.problem = [*earlier, *self.checks], [], self.names.fresh("problem")
        return ["\n".join(["CASE", *(f"  {clause}" for clause in clauses), f"END AS {self.problem}"])]

    def _step(self, columns: list[str]) -> None:
        if columns:
            self.link("step", select(["s.*", *columns], f"FROM {self.last} AS s"))


def matching(keys: Sequence[str], left: str, right: str, *others: str) -> str:
    return " AND ".join([*(f"{left}.{key} = {right}.{key}" for key in keys), *others]) or "TRUE"


def select(columns: list[str], *clauses: str) -> list[str]:
    return ["SELECT", *(f"  {line}" for line in ",\n".join(columns).split("\n")), *clauses]
