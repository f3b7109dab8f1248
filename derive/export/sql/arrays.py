"""The steps on arrays in SQL. An array is a table with a row for each entry, and its places are the labels."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass

import sympy as sp

from derive.algebra.indexed.nodes import Range
from derive.algebra.nodes import Entry, Indicator, symbols_in
from derive.export.entries import indices_in, ranges_for, refuse
from derive.export.recipe import EMPTY_GROUP, Check, Estimate, Fill, Recipe, SamePlace, Step
from derive.export.sql.chain import matching, select
from derive.export.sql.passes import Passes, exact_sum, unless_missing
from derive.export.sql.tables import Table, literal
from derive.export.tree import compare, negation


@dataclass(frozen=True)
class Stored:
    """Where an array is."""

    table: str
    places: list[str]
    column: str
    has_gaps: bool = False  # an entry without a row is 0


class Statement(Passes):
    def __init__(self, recipe: Recipe, tables: list[Table], groups: list[str]) -> None:
        super().__init__(recipe, tables, groups)
        self.stored: dict[sp.Symbol, Stored] = {}
        self.axes: dict[sp.Expr, str] = {}  # for each size, the table of that axis's labels
        self.label = self.names.fresh("label")

    def table_of(self, name: sp.Symbol) -> Table:
        return next(table for table in self.tables if name in table.columns)

    def prepare(self) -> None:
        """List the labels of each axis, and take each known array from the rows that have its labels."""
        for size, inputs in self.recipe.labels.items():
            self.axes[size] = self.links(f"labels_{inputs[0]}")
            lists = [self._labels_in(name) for name in inputs]
            self.queries[self.axes[size]] = [line for each in lists for line in ("UNION", *each)][1:]
            if size in symbols_in(self.recipe.formulas()):
                self._fill(Fill(size, (), sp.S.One, ((sp.Dummy(), size),)))
        for name in (name for table in self.tables for name in table.by_label):
            table, label = self.table_of(name), self.recipe.labels[self.recipe.shapes[name][0]][0]
            join, value = Join(self, [(table.index, self.recipe.sizes[table.index])]), f"o.{self.names(name)}"
            is_sound = f"COUNT({value}) = COUNT(*) AND MIN({value}) = MAX({value})"
            self._store(name, join, [Entry(label, table.index)], f"CASE WHEN {is_sound} THEN MIN({value}) END", False)
            join = Join(self, ranges := ranges_for(self.recipe, name))
            is_wrong = f"{join.entry(name, indices_in(ranges))} IS NULL"
            self._fail(join, {is_wrong: literal(f"{name} must be finite, and the same in each row with one {label}")})

    def _labels_in(self, name: sp.Symbol) -> list[str]:
        column = f"o.{self.labels(name)}"
        columns = [*(f"o.{key}" for key in self.keys), f"{column} AS {self.label}"]
        source = f"FROM {self.rows(self.table_of(name))} AS o"
        return ["SELECT DISTINCT", *select(columns, source, f"WHERE {column} IS NOT NULL")[1:]]

    def on_arrays(self, step: Step) -> None:
        match step:
            case Fill():
                self._fill(step)
            case Check():
                join = Join(self, step.loops)
                self._fail(join, {self.printer.show(negation(join.formula(step.condition))): literal(step.message)})
            case Estimate():
                self._estimate(step)

    def _fill(self, step: Fill) -> None:
        join = Join(self, step.loops)
        tree = join.formula(step.value)
        if self.printer.may_be_infinite(tree) and not isinstance(step.value, Indicator):
            self.unbounded.add(step.name)
        term = self.printer.real(tree)
        total = f"SUM({term})" if step.places == indices_in(step.loops) else exact_sum(term)
        has_gaps = any(isinstance(place, Entry) for place in step.places)
        self._store(step.name, join, step.places, unless_missing(term, total), has_gaps)

    def _store(self, name: sp.Symbol, join: "Join", places: Sequence[sp.Expr], value: str, has_gaps: bool) -> None:
        labels = {self.names(f"place_{at + 1}"): join.position(place) for at, place in enumerate(places)}
        table = self._grouped(f"table_{self.names(name)}", join, labels, {self.names(name): value})
        self._keep(name, Stored(table, [*labels], self.names(name), has_gaps))

    def _grouped(self, wish: str, join: "Join", labels: dict[str, str], values: dict[str, str]) -> str:
        """Add a table with a row for each key and each combination of the labels."""
        by = dict(zip(self.keys, join.keys, strict=True)) | labels
        grouping = [f"GROUP BY {', '.join(by.values())}"] if by else []
        columns = [f"{value} AS {name}" for name, value in (by | values).items()]
        self.queries[table := self.links.fresh(wish)] = select(columns, *join.clauses, *grouping)
        return table

    def _keep(self, name: sp.Symbol, stored: Stored) -> None:
        """A number joins the chain."""
        if stored.places:
            self.stored[name] = stored
        else:
            self._attach(stored.table, stored.column)
            self.at_hand.append(name)

    def _attach(self, table: str, column: str) -> None:
        joined = f"LEFT JOIN {table} AS a ON {matching(self.keys, 's', 'a')}"
        self.link("step", select(["s.*", f"a.{column}"], f"FROM {self.last} AS s", joined))

    def _fail(self, join: "Join", messages: dict[str, str]) -> None:
        """A failure in one entry fails the whole data set. `messages` holds one for each condition of failure."""
        cases = " ".join(f"WHEN {condition} THEN {message}" for condition, message in messages.items())
        column = self.names.fresh("failure")
        self._take_failure(self._grouped("failures", join, {}, {column: f"MIN(CASE {cases} END)"}), column)

    def _take_failure(self, table: str, column: str) -> None:
        self._attach(table, column)
        self.checks.append(f"WHEN s.{column} IS NOT NULL THEN s.{column}")

    def _estimate(self, step: Estimate) -> None:
        """The part is a chain of its own, for which the cell's labels are further keys."""
        part, places = step.part, [self.names(f"place_{at + 1}") for at in range(len(step.cell))]
        samples = [*part.samples.items()] or [(None, [])]
        tables = []
        for at, (index, arrays) in enumerate(samples):
            join, numbers = Join(self, step.rows.get(index, ())), [] if at else part.numbers
            values = {name: self.printer.real(join.formula(step.inputs[name])) for name in (*arrays, *numbers)}
            keys = [*join.keys, *map(join.position, step.cell)]
            tables.append(Table("", index, arrays, numbers, join.clauses, keys, values))
        inner = Passes(part, tables, [*self.keys, *places])
        inner.links, inner.queries = self.links, self.queries
        inner.read_later = {*part.outputs.values()}
        inner.run()
        trouble = self.names.fresh("trouble")
        columns = dict(zip([*self.keys, *places, trouble], [*inner.keys, inner.problem], strict=True))
        columns |= {self.names(name): inner.names(part.outputs[key]) for key, name in step.results.items()}
        table = self.links.fresh("estimates")
        self.queries[table] = select([f"s.{old} AS {new}" for new, old in columns.items()], f"FROM {inner.last} AS s")
        for name in step.results.values():
            self._keep(name, Stored(table, places, self.names(name)))
        if not places:
            self._take_failure(table, trouble)
            return
        join = Join(self, ranges := ranges_for(self.recipe, next(iter(step.results.values()))))
        found = join.alias(Stored(table, places, trouble), indices_in(ranges))
        self._fail(join, {f"{found}.{places[0]} IS NULL": literal(EMPTY_GROUP), "TRUE": f"{found}.{trouble}"})


class Join:
    """The rows for all values of some indices. Each array or number that a formula reads adds a clause."""

    def __init__(self, statement: Statement, loops: Sequence[Range], keeps_failures: bool = False) -> None:
        self.statement, self.clauses, self.first = statement, list[str](), ""
        self.aliases: dict[object, str] = {}
        self.formula = statement.formulas(self._leaf)
        if keeps_failures or not loops:
            self._add("s", statement.last, "s")
        for index, size in loops:
            if size in statement.axes:
                self._add(index, statement.axes[size], kind="LEFT JOIN" if keeps_failures else "JOIN")
            elif "o" not in self.aliases:
                [table] = [each for each in statement.tables if statement.recipe.sizes[each.index] == size]
                self._add("o", statement.rows(table), "o")
            else:
                raise refuse("a sum over pairs of observations")
        self.keys = [f"{self.first}.{key}" for key in statement.keys]

    def _add(self, key: object, table: str, alias: str = "", kind: str = "JOIN", on: Sequence[tuple] = ()) -> str:
        if key not in self.aliases:
            self.aliases[key] = alias = alias or f"a{len(self.aliases)}"
            tests = matching(self.statement.keys, self.first, alias, *(f"{alias}.{a} = {b}" for a, b in on))
            self.clauses.append(f"{kind} {table} AS {alias} ON {tests}" if self.first else f"FROM {table} AS {alias}")
            self.first = self.first or alias
        return self.aliases[key]

    def position(self, place: sp.Expr) -> str:
        if isinstance(place, Entry):
            return f"o.{self.statement.labels(place.base)}"
        return f"{self.aliases[place]}.{self.statement.label}"

    def alias(self, stored: Stored, places: Sequence[sp.Expr]) -> str:
        on = [*zip(stored.places, map(self.position, places), strict=True)]
        return self._add((stored.table, *places), stored.table, kind="LEFT JOIN", on=on)

    def entry(self, name: sp.Symbol, places: Sequence[sp.Expr]) -> str:
        statement = self.statement
        if not places:
            return f"{self._add('s', statement.last, 's')}.{statement.names(name)}"
        if name not in statement.stored:
            return f"o.{statement.names(name)}"
        stored = statement.stored[name]
        alias = self.alias(stored, places)
        value = f"{alias}.{stored.column}"
        return f"CASE WHEN {alias}.{stored.places[0]} IS NULL THEN 0e0 ELSE {value} END" if stored.has_gaps else value

    def _leaf(self, expr: sp.Basic) -> ast.expr | None:
        if isinstance(expr, SamePlace):
            return compare(self.position(expr.args[0]), ast.Eq, self.position(expr.args[1]))
        if isinstance(expr, Entry):
            return self.statement.column(expr.base, self.entry(expr.base, expr.indices))
        return self.statement.column(expr, self.entry(expr, ())) if expr.is_Symbol else None
