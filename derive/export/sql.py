"""One SQL statement, with a common table expression for each pass over the data."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import sympy as sp

from derive.algebra.nodes import Indicator, Largest, Median, Reduction, Smallest, Total, relation, symbols_in
from derive.errors import UnsupportedError
from derive.export.header import header
from derive.export.lines import commented, wrapped
from derive.export.program import index_in
from derive.export.recipe import Recipe, reads
from derive.export.sql_chain import Chain, select
from derive.export.sql_tables import Table, as_names, described, distinct, identifier, literal, tables_of
from derive.numeric.plan import Formula, Guard, Iterate, Reduce, Stage

AGGREGATES = {
    Total: "SUM({0})",
    Smallest: "MIN({0})",
    Largest: "MAX({0})",
    Median: "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY {0})",
}


def write(recipe: Recipe, by: str | Sequence[str] | None = None, table: str | Sequence[str] | None = None) -> str:
    if any(isinstance(stage, Iterate) for stage in recipe.stages):
        raise UnsupportedError(
            "this estimator has no closed form, and one SQL statement cannot search for a maximum",
            hint="choose python, r, c or javascript",
        )
    groups = as_names(by, "by")
    return Statement(recipe, tables_of(recipe, as_names(table, "table"), groups), groups).source()


class Statement(Chain):
    def __init__(self, recipe: Recipe, tables: list[Table], groups: list[str]) -> None:
        super().__init__(recipe, [table.name for table in tables])
        self.tables, self.groups = tables, groups
        self.stages = list(_with_checks_counted(recipe))
        self.keys = [self.names.fresh(group) for group in groups]

    def source(self) -> str:
        results = distinct(self.recipe.outputs, [*self.groups, "status"])
        for table in self.tables:
            self._open(table)
        self._checks_of_rows()
        runs = [list(run) for _, run in groupby(self.stages, lambda stage: isinstance(stage, Reduce) and id(stage))]
        for at, run in enumerate(runs):
            if isinstance(run[0], Reduce):
                self._pass(run[0], self._wanted(sum(runs[at + 1 :], [])))
            else:
                self._formulas(run)
        self._formulas([])
        columns = {symbol: column for table in self.tables for symbol, column in table.columns.items()}
        notes = header(self.recipe, columns.__getitem__, [*described(self.tables, self.groups, results.values())])
        lines = [part for line in self._lines(results) for part in wrapped(line, "  ", "--")]
        return "\n".join([*commented(notes, "--"), "", *lines]) + "\n"

    def _lines(self, results: dict[str, str]) -> Iterator[str]:
        for at, (name, query) in enumerate(self.queries.items()):
            yield from [f"{'), ' if at else 'WITH '}{name} AS (", *(f"  {line}" for line in query)]
        ok = f"CASE WHEN s.{self.problem} IS NULL THEN s.{{}} END AS {{}}"
        columns = [f"s.{key} AS {identifier(group)}" for key, group in zip(self.keys, self.groups, strict=True)]
        columns += [
            ok.format(self.names(value), identifier(results[key])) for key, value in self.recipe.outputs.items()
        ]
        yield from [")", *select([*columns, f"COALESCE(s.{self.problem}, 'ok') AS status"], f"FROM {self.last} AS s")]

    def _rows(self, table: Table) -> str:
        return self.links("observations" if len(self.tables) == 1 else f"observations_{table.arrays[0]}")

    def _open(self, table: Table) -> None:
        """Clean a table. Then count it, in the same pass as every sum that needs nothing else."""
        clean = "CASE WHEN t.{0} BETWEEN -1e308 AND 1e308 THEN t.{0} * EXP(0) END AS {1}"
        columns = [f"t.{identifier(group)} AS {key}" for key, group in zip(self.keys, self.groups, strict=True)]
        columns += [clean.format(identifier(column), self.names(symbol)) for symbol, column in table.columns.items()]
        self.queries[self._rows(table)] = select(columns or ["1 AS one"], f"FROM {table.reference} AS t")
        first, sums = (
            Reduce(table.index),
            [each for each in self.stages if isinstance(each, Reduce) and each.index == table.index],
        )
        for stage in sums:
            for name, node in list(stage.results.items()):
                if symbols_in(node.body) <= {*self.recipe.inputs, table.index}:
                    first.results[name] = stage.results.pop(name)
        self.stages = [each for each in self.stages if not isinstance(each, Reduce) or each.results]
        self._pass(first, {*self.at_hand}, dict(self._counts(table)), table)

    def _counts(self, table: Table) -> Iterator[tuple[sp.Symbol, str]]:
        if table.index is None:
            yield ROWS, "COUNT(*)"
        else:
            yield self.recipe.sizes[table.index], f"NULLIF(COUNT(o.{self.names(table.arrays[0])}), 0) * EXP(0)"
        for number in table.numbers:
            column = f"o.{self.names(number)}"
            yield number, f"CASE WHEN COUNT({column}) = COUNT(*) THEN MIN({column}) END"
            if table.arrays:
                yield _top(number), f"MAX({column})"

    def _checks_of_rows(self) -> None:
        failures = {
            f"s.{key} IS NULL": f"{group} is missing" for key, group in zip(self.keys, self.groups, strict=True)
        }
        for table in reversed(self.tables):  # an empty table also blanks the counts of those before it
            if table.index is None:
                failures[f"s.{self.names(ROWS)} <> 1"] = "this model takes exactly one row"
            else:
                failures[f"s.{self.names(self.recipe.sizes[table.index])} IS NULL"] = _no_values(table)
                failures |= {
                    f"s.{self.names(each)} < s.{self.names(_top(each))}": f"{each} must be the same in each row"
                    for each in table.numbers
                }
        self.checks += [f"WHEN {condition} THEN {literal(message)}" for condition, message in failures.items()]

    def _wanted(self, later: Sequence[Stage]) -> set[sp.Symbol]:
        return set(self.recipe.outputs.values()).union(*map(reads, later))

    def _pass(
        self,
        stage: Reduce,
        wanted: set[sp.Symbol],
        counts: dict[sp.Symbol, str] | None = None,
        opened: Table | None = None,
    ) -> None:
        """What later links need is constant within a group, so MIN carries it through."""
        if not opened:
            self._formulas([])
        table = opened or next(each for each in self.tables if each.index == stage.index)
        self.at_hand = [symbol for symbol in self.at_hand if symbol in wanted]
        in_rows = table.numbers if opened else []
        made = (counts or {}) | {name: self._aggregate(name, node, in_rows) for name, node in stage.results.items()}
        source, keys = f"{self._rows(table)} AS o", [f"o.{key}" for key in self.keys]
        if self.last:
            matching = " AND ".join(f"s.{key} = o.{key}" for key in self.keys)
            join = f"{'FULL' if opened else 'LEFT'} JOIN {source} ON {matching}" if keys else f"CROSS JOIN {source}"
            source = f"{self.last} AS s {join}"
            keys = [f"COALESCE(s.{key}, o.{key})" if opened else f"s.{key}" for key in self.keys]
        columns = [f"{value} AS {key}" for value, key in zip(keys, self.keys, strict=True)]
        columns += [f"MIN(s.{name}) AS {name}" for name in map(self.names, self.at_hand)]
        if self.problem:  # a cross join with an empty table loses the link before
            first = f"MIN(s.{self.problem})"
            kept = first if keys else f"CASE WHEN COUNT(*) = 0 THEN {literal(_no_values(table))} ELSE {first} END"
            columns.append(f"{kept} AS {self.problem}")
        columns += [f"{value} AS {self.names(name)}" for name, value in made.items()]
        self._link("pass", select(columns, f"FROM {source}", *([f"GROUP BY {', '.join(keys)}"] if keys else [])))
        self.at_hand += made

    def _aggregate(self, name: sp.Symbol, node: Reduction, in_rows: Collection[sp.Symbol]) -> str:
        if type(node) not in AGGREGATES:
            raise UnsupportedError(
                f"this estimator needs a {type(node).__name__.lower()} over the data, which SQL lacks"
            )
        tree = self._translated(node.body, in_rows)
        term = self.printer.real(tree)
        value = AGGREGATES[type(node)].format(term)
        if self.printer.may_be_infinite(tree) and not isinstance(node.body, Indicator):
            self.printer.unbounded.add(f"s.{self.names(name)}")
        if isinstance(node, Total) and name in _centres(self.stages):
            # Rounding in a long sum would give equal values a spread.
            value = f"CASE WHEN MIN({term}) = MAX({term}) THEN COUNT(*) * MIN({term}) ELSE {value} END"
        if ("CASE" in term or "NULLIF" in term) and not isinstance(node.body, Indicator):
            return (
                f"CASE WHEN COUNT({term}) = COUNT(*) THEN {value} END"  # an aggregate would skip a term with no value
            )
        return value


ROWS = sp.Symbol("#row_count")


def _no_values(table: Table) -> str:
    return f"{table.arrays[0]} is empty, or has only missing values"


def _top(number: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"#highest_{number}")


def _with_checks_counted(recipe: Recipe) -> Iterator[Stage]:
    """A check on every observation becomes the least of its indicator."""
    for at, stage in enumerate(recipe.stages):
        if isinstance(stage, Guard) and (index := index_in(stage.condition)) is not None:
            name = sp.Symbol(f"#check_{at + 1}")
            yield Reduce(index, {name: Smallest(Indicator(stage.condition), index, recipe.sizes[index])})
            yield replace(stage, condition=relation(sp.Gt, name, 0))
        else:
            yield replace(stage, results=dict(stage.results)) if isinstance(stage, Reduce) else stage


def _centres(stages: Sequence[Stage]) -> set[sp.Symbol]:
    """The values on which a later pass depends."""
    found: set[sp.Symbol] = set()
    for stage in reversed(stages):
        if isinstance(stage, Reduce) or (isinstance(stage, Formula) and stage.name in found):
            found |= reads(stage)
    return found
