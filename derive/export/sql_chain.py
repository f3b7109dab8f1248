"""A chain of common table expressions, and its links for formulas and checks.

Each link has one row a group, and reads the link before it as `s` and the observations as `o`.
"""

import ast
from collections.abc import Collection, Sequence

import sympy as sp

from derive.algebra.nodes import Either, Entry
from derive.export.formulas import Formulas
from derive.export.names import Names
from derive.export.program import message_of
from derive.export.recipe import Recipe, reads
from derive.export.sql_formulas import SqlFormulas
from derive.export.sql_tables import literal
from derive.export.tree import call, negation
from derive.numeric.plan import Formula, Guard, Stage


class Chain:
    def __init__(self, recipe: Recipe, tables: list[str]) -> None:
        self.recipe = recipe
        self.names, self.links = Names([], recipe.wishes, str.lower), Names(tables, {}, str.lower)
        for symbol in recipe.inputs:
            self.names(symbol)
        parts = [
            each.value if isinstance(each, Formula) else each.condition
            for each in recipe.stages
            if isinstance(each, (Formula, Guard))
        ]
        self.printer = SqlFormulas(sp.Tuple(*parts).has(sp.Piecewise, sp.Max, sp.Min, Either))
        self.queries: dict[str, list[str]] = {}
        self.last, self.problem = "", ""  # the newest link, and its column that holds the first failure
        self.at_hand: list[sp.Symbol] = []
        self.checks: list[str] = []  # WHEN clauses that are still to be written

    def _translated(self, expr: sp.Basic, in_rows: Collection[sp.Symbol] = ()) -> ast.expr:
        def leaf(part: sp.Basic) -> ast.expr | None:
            if isinstance(part, Entry) or part in in_rows:
                return ast.Name(f"o.{self.names(getattr(part, 'base', part))}")
            if not part.is_Symbol:
                return None
            column = ast.Name(f"s.{self.names(part)}")
            return call("real", column) if part in self.recipe.sizes.values() else column

        return Formulas(leaf, self.recipe.derivation.order, self.recipe.sizes.values())(expr)

    def _link(self, wish: str, query: list[str]) -> None:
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
                self.printer.unbounded |= (
                    {f"s.{self.names(stage.name)}"} if self.printer.may_be_infinite(tree) else set()
                )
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
            self._link("step", select(["s.*", *columns], f"FROM {self.last} AS s"))


def select(columns: list[str], *clauses: str) -> list[str]:
    return ["SELECT", *(f"  {line}" for line in ",\n".join(columns).split("\n")), *clauses]
