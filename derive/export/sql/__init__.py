"""One SQL statement, with a common table expression for each pass over the data."""

from collections.abc import Iterator, Sequence

from derive.export.header import header
from derive.export.lines import commented, wrapped
from derive.export.recipe import Recipe
from derive.export.sql.arrays import Join, Statement
from derive.export.sql.chain import select
from derive.export.sql.tables import as_names, described, distinct, identifier, result_axes, tables_of


def write(recipe: Recipe, by: str | Sequence[str] | None = None, table: str | Sequence[str] | None = None) -> str:
    groups = as_names(by, "by")
    tables = tables_of(recipe, as_names(table, "table"), groups)
    statement = Statement(recipe, tables, groups)
    statement.run()
    labels = [label for label, _ in result_axes(recipe).values()]
    headings = [*distinct([*labels, *recipe.outputs], [*groups, "status"])]
    columns = {symbol: column for table in tables for symbol, column in table.columns.items()}
    notes = header(recipe, columns.__getitem__, [*described(recipe, tables, groups, headings)])
    lines = [part for line in _lines(statement, headings) for part in wrapped(line, "  ", "--")]
    return "\n".join([*commented(notes, "--"), "", *lines]) + "\n"


def _lines(statement: Statement, headings: list[str]) -> Iterator[str]:
    """A result is repeated along the axes that it lacks."""
    recipe, problem = statement.recipe, f"s.{statement.problem}"
    axes = result_axes(recipe)
    join = Join(statement, [(index, size) for (size, _), (_, index) in axes.items()], keeps_failures=True)
    values = [join.position(index) for _, index in axes.values()]
    for name in recipe.outputs.values():
        shape = recipe.shapes.get(name, ())
        indices = [axes[size, shape[:at].count(size)][1] for at, size in enumerate(shape)]
        values.append(f"CASE WHEN {problem} IS NULL THEN {join.entry(name, indices)} END")
    for at, (name, query) in enumerate(statement.queries.items()):
        yield from [f"{'), ' if at else 'WITH '}{name} AS (", *(f"  {line}" for line in query)]
    pairs = zip([*join.keys, *values], [*statement.groups, *headings], strict=True)
    columns = [f"{value} AS {identifier(heading)}" for value, heading in pairs]
    yield from [")", *select([*columns, f"COALESCE({problem}, 'ok') AS status"], *join.clauses)]
