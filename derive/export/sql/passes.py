"""The links of the chain that pass over the data."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import sympy as sp

from derive.algebra.nodes import Indicator, Largest, Median, Reduction, Smallest, Total, relation, symbols_in
from derive.errors import UnsupportedError
from derive.export.expressions import filled
from derive.export.plans import reads
from derive.export.program import index_in
from derive.export.recipe import Recipe, Step
from derive.export.sql.chain import Chain, matching, select
from derive.export.sql.tables import Table, literal
from derive.numeric.plan import Formula, Guard, Reduce, Stage

AGGREGATES = {
    Total: "SUM({0})",
    Smallest: "MIN({0})",
    Largest: "MAX({0})",
    Median: "PERCENTILE_CONT(0.5) WITHIN GROUP (ORDER BY {0})",
}


class Passes(Chain):
    def __init__(self, recipe: Recipe, tables: list[Table], groups: list[str]) -> None:
        super().__init__(recipe, [table.name for table in tables])
        self.tables, self.groups = tables, groups
        self.stages = list(_with_checks_counted(recipe))
        self.keys = [self.names.fresh(group) for group in groups]
        self.read_later: set[sp.Symbol] = set()  # results on which the passes of another chain depend
        self._cleaned: dict[sp.Symbol | None, str] = {}

    def run(self) -> None:
        """Afterwards the last link holds each number, and the first failure."""
        for table in self.tables:
            self._open(table)
        self._checks_of_rows()
        self.prepare()
        runs = [
            list(run) for _, run in groupby(self.stages, lambda step: isinstance(step, (Formula, Guard)) or object())
        ]
        for at, run in enumerate(runs):
            if isinstance(run[0], (Formula, Guard)):
                self._formulas(run)  # type: ignore[arg-type]
            elif isinstance(run[0], Reduce):
                self._pass(run[0], self._wanted(sum(runs[at + 1 :], [])))
            else:
                self.on_arrays(run[0])
        self._formulas([])

    def prepare(self) -> None:
        """What must be ready once the tables are open."""

    def on_arrays(self, step: Step) -> None:
        raise NotImplementedError("a scalar estimator holds no arrays")

    def rows(self, table: Table) -> str:
        return self._cleaned[table.index]

    def labels(self, name: sp.Symbol) -> str:
        """The column that holds an input as it was given."""
        return self.names(f"{name}_label")

    def _labelled(self, table: Table) -> list[sp.Symbol]:
        return [name for name in table.arrays if name.name in self.recipe.model.label_axes]

    def _open(self, table: Table) -> None:
        """Clean a table. Then count it, in the same pass as every sum that needs nothing else."""
        clean = "CASE WHEN {0:5} BETWEEN -1e308 AND 1e308 THEN {0:6} * EXP(0) END AS {1}"
        numbers = {name: value for name, value in table.values.items() if self.recipe.inputs[name].kind != "labels"}
        columns = [f"{value} AS {key}" for key, value in zip(self.keys, table.keys, strict=True)]
        columns += [f"{table.values[name]} AS {self.labels(name)}" for name in self._labelled(table)]
        columns += [filled(clean, value, self.names(name)) for name, value in numbers.items()]
        wish = "observations" if len(self.tables) == 1 else f"observations_{table.arrays[0]}"
        self._cleaned[table.index] = self.links.fresh(wish)
        self.queries[self.rows(table)] = select(columns or ["1 AS one"], *table.clauses)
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
            first = table.arrays[0]
            column = self.labels(first) if self.recipe.inputs[first].kind == "labels" else self.names(first)
            yield self.recipe.sizes[table.index], f"NULLIF(COUNT(o.{column}), 0) * EXP(0)"
        for name in self._labelled(table):
            yield _gaps(name), f"COUNT(*) - COUNT(o.{self.labels(name)})"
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
        for name in (name for table in self.tables for name in self._labelled(table)):
            failures[f"s.{self.names(_gaps(name))} > 0"] = f"{name} must have no missing label"
        self.checks += [f"WHEN {condition} THEN {literal(message)}" for condition, message in failures.items()]

    def _wanted(self, later: Sequence[Step]) -> set[sp.Symbol]:
        return set(self.recipe.outputs.values()).union(*(reads(step) for step in later if isinstance(step, Stage)))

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
        source, keys = f"{self.rows(table)} AS o", [f"o.{key}" for key in self.keys]
        if self.last:
            on = matching(self.keys, "s", "o")
            join = f"{'FULL' if opened else 'LEFT'} JOIN {source} ON {on}" if keys else f"CROSS JOIN {source}"
            source = f"{self.last} AS s {join}"
            keys = [f"COALESCE(s.{key}, o.{key})" if opened else f"s.{key}" for key in self.keys]
        columns = [f"{value} AS {key}" for value, key in zip(keys, self.keys, strict=True)]
        columns += [f"MIN(s.{name}) AS {name}" for name in map(self.names, self.at_hand)]
        if self.problem:  # a cross join with an empty table loses the link before
            first = f"MIN(s.{self.problem})"
            kept = first if keys else f"CASE WHEN COUNT(*) = 0 THEN {literal(_no_values(table))} ELSE {first} END"
            columns.append(f"{kept} AS {self.problem}")
        columns += [f"{value} AS {self.names(name)}" for name, value in made.items()]
        self.link("pass", select(columns, f"FROM {source}", *([f"GROUP BY {', '.join(keys)}"] if keys else [])))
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
            self.unbounded.add(name)
        if isinstance(node, Total) and name in _centres(self.stages, self.read_later):
            value = exact_sum(term)
        may_be_missing = ("CASE" in term or "NULLIF" in term) and not isinstance(node.body, Indicator)
        return unless_missing(term, value) if may_be_missing else value


def exact_sum(term: str) -> str:
    """Rounding in a long sum would give equal values a spread."""
    return f"CASE WHEN MIN({term}) = MAX({term}) THEN COUNT(*) * MIN({term}) ELSE SUM({term}) END"


def unless_missing(term: str, aggregate: str) -> str:
    """An aggregate would skip a term with no value."""
    return f"CASE WHEN COUNT({term}) = COUNT(*) THEN {aggregate} END"


ROWS = sp.Symbol("#row_count")


def _no_values(table: Table) -> str:
    return f"{table.arrays[0]} is empty, or has only missing values"


def _gaps(labels: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"#missing_{labels}")


def _top(number: sp.Symbol) -> sp.Symbol:
    return sp.Symbol(f"#highest_{number}")


def _with_checks_counted(recipe: Recipe) -> Iterator[Step]:
    """A check on every observation becomes the least of its indicator."""
    for at, stage in enumerate(recipe.steps):
        if isinstance(stage, Guard) and (index := index_in(stage.condition)) is not None:
            name = sp.Symbol(f"#check_{at + 1}")
            yield Reduce(index, {name: Smallest(Indicator(stage.condition), index, recipe.sizes[index])})
            yield replace(stage, condition=relation(sp.Gt, name, 0))
        else:
            yield replace(stage, results=dict(stage.results)) if isinstance(stage, Reduce) else stage


def _centres(stages: Sequence[Step], read_later: set[sp.Symbol]) -> set[sp.Symbol]:
    """The values on which a later pass depends."""
    found = set(read_later)
    for stage in reversed(stages):
        if isinstance(stage, Reduce) or (isinstance(stage, Formula) and stage.name in found):
            found |= reads(stage)
    return found
