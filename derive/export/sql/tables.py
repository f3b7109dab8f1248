"""Where an SQL export finds its inputs, and what its columns are called."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import sympy as sp

from derive.errors import DeriveError
from derive.export.recipe import Recipe
from derive.numeric.inputs import listed

BARE = re.compile(r"[a-z_][a-z0-9_]*")  # PostgreSQL folds a bare name to lower case
# What PostgreSQL, DuckDB or Spark does not take for the name of a table.
KEYWORDS = frozenset(
    """all analyse analyze and anti any array as asc asof asymmetric at authorization between binary both by
    case cast check collate collation column columns concurrently constraint create cross current_catalog
    current_date current_role current_schema current_time current_timestamp current_user default deferrable desc
    describe distinct do else end except false fetch for foreign freeze from full generated glob grant group
    having ilike in initially inner intersect into is isnull join lambda lateral leading left like limit
    localtime localtimestamp map minus natural not notnull null offset on only or order outer overlaps pivot
    pivot_longer pivot_wider placing positional primary qualify references returning right select semi
    session_user show similar some struct summarize symmetric system_user table tablesample then to trailing
    true try_cast tuple union unique unpack unpivot user using values variadic verbose when where window with""".split()  # noqa: SIM905
)


def identifier(name: str) -> str:
    """Spark reads double quotes as text, so they are avoided: after a dot or AS, even a keyword needs none."""
    if not name or not name.isprintable():
        raise DeriveError(f"{name!r} cannot name a column or a table")
    return name if BARE.fullmatch(name) else '"' + name.replace('"', '""') + '"'


def literal(words: str) -> str:
    return "'" + words.replace("'", "\N{PRIME}").replace("\\", "\N{SET MINUS}") + "'"


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> Iterator[str]:
    """SQL ignores letter case, so of N and n the second gets an underscore."""
    used = {name.lower() for name in taken}
    for name in names:
        yield (free := next(each for extra in range(len(used) + 1) if (each := name + "_" * extra).lower() not in used))
        used.add(free.lower())


def reference(table: str) -> str:
    return ".".join(f'"{part}"' if part in KEYWORDS else identifier(part) for part in table.split("."))


@dataclass(frozen=True)
class Table:
    """One for each sample. The first also holds the numbers, repeated in each row."""

    name: str
    index: sp.Symbol | None
    arrays: list[sp.Symbol]
    numbers: list[sp.Symbol]
    clauses: list[str]  # from FROM on
    keys: list[str]  # these and the values are read from the clauses
    values: Mapping[sp.Symbol, str]
    columns: dict[sp.Symbol, str] = field(default_factory=dict)  # of a table of the user's: the name of each input
    by_label: list[sp.Symbol] = field(default_factory=list)  # known arrays, whose entry stands in each row of a label


def as_names(given: str | Sequence[str] | None, option: str) -> list[str]:
    names = [given] if isinstance(given, str) else [] if given is None else given
    if not isinstance(names, (list, tuple)) or not all(isinstance(name, str) for name in names):
        raise DeriveError(f"{option} takes a name, or a list of names")
    if len({name.lower() for name in names}) < len(names) and option == "by":
        raise DeriveError("by names one column twice")
    return list(names)


def tables_of(recipe: Recipe, names: list[str], groups: list[str]) -> list[Table]:
    samples = list(recipe.samples.items()) or [(None, [])]  # type: ignore[list-item]
    names = names or (["data"] if len(samples) == 1 else [f"data_{arrays[0]}" for _, arrays in samples])
    if len(names) != len(samples):
        raise DeriveError(f"this model reads {len(samples)} table(s), one for each sample, but {len(names)} are named")
    tables = []
    for at, (name, (index, arrays)) in enumerate(zip(names, samples, strict=True)):
        known = (x for x, given in recipe.inputs.items() if x in recipe.shapes and not given.sample)
        by_label = [x for x in known if recipe.labels[recipe.shapes[x][0]][0] in arrays]
        inputs = [*arrays, *(numbers := [] if at else recipe.numbers), *by_label]
        columns = dict(zip(inputs, distinct(each.name for each in inputs), strict=True))
        if clashes := [group for group in groups if group.lower() in map(str.lower, columns.values())]:
            raise DeriveError(f"cannot group by {clashes[0]}, which is an input of the model")
        keys = [f"t.{identifier(group)}" for group in groups]
        values = {each: f"t.{identifier(column)}" for each, column in columns.items()}
        clauses = [f"FROM {reference(name)} AS t"]
        tables.append(Table(name, index, arrays, numbers, clauses, keys, values, columns, by_label))
    return tables


def result_axes(recipe: Recipe) -> dict[tuple[sp.Expr, int], tuple[str, sp.Symbol]]:
    """By its size and how often that came before in one result: the name of an axis's column, and an index."""
    shapes = [recipe.shapes.get(name, ()) for name in recipe.outputs.values()]
    axes = dict.fromkeys((size, shape[:at].count(size)) for shape in shapes for at, size in enumerate(shape))
    return {(size, turn): ((recipe.labels[size] * (turn + 1))[turn].name, sp.Dummy()) for size, turn in axes}


def described(recipe: Recipe, tables: Sequence[Table], groups: Sequence[str], headings: list[str]) -> Iterator[str]:
    for table in tables:
        rows = "one row an observation" if table.arrays else f"one row{' a group' if groups else ''}"
        yield f"Reads {listed([*groups, *table.columns.values()])} from the table {table.name}, {rows}."
        if table.arrays and table.numbers:
            numbers = listed([table.columns[each] for each in table.numbers])
            yield f"{numbers} must be the same in each row{' of a group' if groups else ''}."
    labels = headings[: len(result_axes(recipe))]
    rows = f" for each {listed([*groups, *labels])}" if labels else " a group" if groups else ""
    yield f"Gives one row{rows}, with {listed([*groups, *headings, 'status'])}."
    if smoothed := recipe.model.smoothed:
        yield f"The labels of {listed(smoothed)} are those seen. With a prior, any others would change the estimate."
    yield "The status is ok, or else it names the cause and the estimates are NULL. A NULL input is an error."
    yield "Runs on DuckDB, PostgreSQL and Spark. They have no common name for the type double, so `* EXP(0)` converts."
    names = [*groups, *headings, *(each for table in tables for each in table.columns.values())]
    if any('"' in each for each in (*map(identifier, names), *(reference(table.name) for table in tables))):
        yield "Some names need quotes, so on Spark first set spark.sql.ansi.doubleQuotedIdentifiers to true."
