"""Runs exported code for real: many functions, each on many inputs, in one process a language.

A job is (derivation, list of inputs). Each runner gives, for each job and input, a dict of results or the message.
"""

import json
import math
import subprocess
import sys

import numpy as np

import derive
from derive.export import recipe_for
from derive.export.c import C
from derive.export.sql.tables import identifier, result_axes, tables_of

GCC = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]
FAULTS = ("must", "needs", "differ", "empty", "no estimate", "search failed", "computation failed")


def output_of(*command):
    run = subprocess.run([*map(str, command)], capture_output=True, text=True, encoding="utf-8", check=False)
    assert run.returncode == 0 and not run.stderr, run.stderr[:3000]
    return run.stdout


def number(value, nan, inf):
    return nan if math.isnan(value) else "-" * int(value < 0) + inf if math.isinf(value) else repr(float(value))


def value_of(cell):
    """A number, or the sizes of an array and then its numbers row by row: 2 1|0.5 0.7"""
    sizes, _, numbers = cell.rpartition("|")
    return np.array(numbers.split(), float).reshape([*map(int, sizes.split())]) if sizes else float(numbers)


def parsed(output, jobs):
    """A line is a message after '!', or names and values in turn."""
    rows = (line.split("\t") for line in output.splitlines())
    rows = (
        row[0][1:] if row[0][0] == "!" else dict(zip(row[::2], map(value_of, row[1::2]), strict=True)) for row in rows
    )
    return [[next(rows) for _ in trials] for _, trials in jobs]


PYTHON_START = """
import sys, warnings, numpy
from math import nan, inf
warnings.simplefilter("error")
sys.modules["derive"] = sys.modules["sympy"] = None
def cell(value):
    return " ".join(map(str, numpy.shape(value))) + "|" + " ".join(map(str, numpy.ravel(value).tolist()))
def show(f, inputs):
    try: print(*(f"{key}\\t{cell(value)}" for key, value in f(**inputs).items()), sep="\\t")
    except ValueError as error: print(f"!{error}")
"""
R_START = """
invisible(compiler::enableJIT(0))
cell <- function(v) {
  sizes <- if (length(v) > 1 || !is.null(dim(v))) paste(dim(as.array(v)), collapse = " ")
  paste0(sizes, "|", paste(sprintf("%.17g", aperm(as.array(v))), collapse = " "))
}
shown <- function(r) paste(names(r), vapply(r, cell, ""), sep = "\\t", collapse = "\\t")
show <- function(r) writeLines(tryCatch(shown(r), error = function(e) paste0("!", conditionMessage(e))))
"""


def run_python(jobs, folder, program, **options):
    lines = [PYTHON_START, *(d.code("python", f"f{at}", **options) for at, (d, _) in enumerate(jobs))]
    lines += [f"show(f{at}, {inputs!r})" for at, (_, trials) in enumerate(jobs) for inputs in trials]
    (folder / "all.py").write_text("\n".join(lines), "utf-8")
    return parsed(output_of(sys.executable, "-X", "utf8", folder / "all.py"), jobs)


def in_r(value):
    if isinstance(value, dict):
        return f"list({', '.join(f'`{key}` = {in_r(each)}' for key, each in value.items())})"
    items = [json.dumps(each) if isinstance(each, str) else number(each, "NA_real_", "Inf") for each in np.ravel(value)]
    vector = f"c({', '.join(items) or 'numeric()'})"
    sizes = ", ".join(map(str, np.shape(value)[::-1]))
    return f"aperm(array({vector}, c({sizes})))" if np.ndim(value) > 1 else vector


def run_r(jobs, folder, program, **options):
    lines = [R_START, *(d.code("r", f"f{at}", **options) for at, (d, _) in enumerate(jobs))]
    lines += [f"show(do.call(f{at}, {in_r(inputs)}))" for at, (_, trials) in enumerate(jobs) for inputs in trials]
    (folder / "all.R").write_text("\n".join(lines), "utf-8")
    return parsed(output_of(program("Rscript"), "--vanilla", folder / "all.R"), jobs)


def run_javascript(jobs, folder, program, **options):
    lines = ['"use strict";', *(d.code("javascript", f"f{at}", **options) for at, (d, _) in enumerate(jobs))]
    lines += [
        "const sizes = (v) => (Array.isArray(v) ? [v.length, ...sizes(v[0])] : []);",
        'const cell = (v) => `${sizes(v).join(" ")}|${[v].flat(9).join(" ")}`;',
        "function show(f, inputs) {",
        '  try { console.log(Object.entries(f(inputs)).flatMap(([key, v]) => [key, cell(v)]).join("\\t")); }',
        "  catch (error) { if (!(error instanceof RangeError)) throw error; console.log(`!${error.message}`); }",
        "}",
        *(f"show(f{at}, {json.dumps(inputs)});" for at, (_, trials) in enumerate(jobs) for inputs in trials),
    ]
    (folder / "all.js").write_text("\n".join(lines), "utf-8")
    return parsed(output_of(program("node"), folder / "all.js"), jobs)


def levels_of(recipe, inputs):
    """For the size of each axis of labels: those that are listed, or else those seen."""
    stated = inputs["labels"] if isinstance(inputs.get("labels"), dict) else {}
    return {
        size: sorted({label for x in names for label in stated.get(names[0].name) or inputs[x.name]})
        for size, names in recipe.labels.items()
    }


def c_call(recipe, inputs):
    """A block that calls the function and prints what it gives."""
    levels = levels_of(recipe, inputs)
    lengths = {size: len(each) for size, each in levels.items()}
    lengths |= {recipe.sizes[index]: len(inputs[arrays[0].name]) for index, arrays in recipe.samples.items()}

    def argument(name):
        if recipe.inputs[name].kind == "labels":
            [own] = [levels[size] for size, names in recipe.labels.items() if name in names]
            codes = (own.index(label) if label in own else -1 for label in inputs[name.name])
            return f"(int[]){{{', '.join(map(str, codes)) or 0}}}"
        values = np.broadcast_to(inputs[name.name], [lengths[size] for size in recipe.shapes.get(name, ())])
        cells = ", ".join(number(each, "NAN", "INFINITY") for each in values.ravel())
        return f"(double[]){{{cells or 0}}}" if values.ndim else cells

    arguments = []
    for index, arrays in recipe.samples.items():
        arguments += [*map(argument, arrays), lengths[recipe.sizes[index]]]
    arguments += [*map(lengths.get, levels), *(argument(x) for x, given in recipe.inputs.items() if not given.sample)]
    rooms, shown, first = [], [], None
    for key, name in recipe.outputs.items():
        shape, member = [lengths[size] for size in recipe.shapes.get(name, ())], C(recipe).members[key]
        cells = [f"r.{member}[{at}]" for at in range(math.prod(shape))] if shape else [f"r.{member}"]
        rooms.append(f".{member} = (double[{len(cells) + 1}]){{0}}" if shape else f".{member} = 0")
        shown.append(
            f'printf("{key}\\t{" ".join(map(str, shape))}|{"%.17g " * len(cells)}"{"".join(f", {x}" for x in cells)});'
        )
        first = first or next(iter(cells), None)
    name, tab = recipe.name, 'printf("\\t");'
    return (
        f"{{ {name}_result r = {{{', '.join(rooms)}}}; int s = {name}({', '.join(map(str, [*arguments, '&r']))}); "
        f'if (s) printf("!%s", isnan({first or "NAN"}) ? {name}_message(s) : ""); '
        f'else {{ {tab.join(shown)} }} puts(""); }}'
    )


def run_c(jobs, folder, program, **options):
    lines = [d.code("c", f"f{at}", **options) for at, (d, _) in enumerate(jobs)]
    recipes = [recipe_for(d, "c", f"f{at}", **options) for at, (d, _) in enumerate(jobs)]
    calls = [c_call(recipe, inputs) for recipe, (_, trials) in zip(recipes, jobs, strict=True) for inputs in trials]
    (folder / "all.c").write_text(
        "\n".join([*lines, "#include <stdio.h>", "int main(void) {", *calls, "return 0; }\n"]), "utf-8"
    )
    output_of(program("gcc"), *GCC, folder / "all.c", "-o", folder / "all", "-lm")
    return parsed(output_of(folder / "all"), jobs)


def sql_cell(value, is_label, double):
    if is_label:
        return "NULL" if value is None else repr(value)
    return f"CAST('{number(value, 'NaN', 'Infinity')}' AS {double})"


def sql_rows(recipe, table, inputs):
    """A number is repeated in each row, and a known array has its entry in the rows of each label."""
    columns, count = [], len(inputs[table.arrays[0].name]) if table.arrays else 1
    for name in table.columns:
        value = inputs[name.name]
        if name in table.by_label and np.ndim(value):
            [size] = recipe.shapes[name]
            by_label = dict(zip(levels_of(recipe, inputs)[size], value, strict=True))
            value = [by_label[label] for label in inputs[recipe.labels[size][0].name]]
        columns.append(value if np.ndim(value) else [value] * count)
    return zip(*columns, strict=True) if columns else [()]


def sql_job(d, trials, double="DOUBLE", **options):
    """The statements that make the tables, with one group a trial; the query; and its recipe."""
    recipe, setup = recipe_for(d, "sql", "f", **options), []
    for table in tables_of(recipe, [], []):
        are_labels = [recipe.inputs[name].kind == "labels" for name in table.columns]
        rows = [
            f"({', '.join([str(trial), *(sql_cell(*pair, double) for pair in zip(row, are_labels, strict=True))])})"
            for trial, inputs in enumerate(trials)
            for row in sql_rows(recipe, table, inputs)
        ]
        columns = ["trial", *table.columns.values()]
        named = ", ".join(f"v.c{at} AS {identifier(column)}" for at, column in enumerate(columns))
        source = f"(VALUES {', '.join(rows)}) AS v({', '.join(f'c{at}' for at in range(len(columns)))})"
        setup += [
            f"DROP VIEW IF EXISTS {table.name}",
            f"CREATE TEMPORARY VIEW {table.name} AS SELECT {named} FROM {source}",
        ]
    return setup, d.code("sql", by="trial", **options), recipe


def sql_result(rows, recipe):
    """From the rows of one trial, less their first column. A trial with no data is no group, so it has none."""
    axes = [*result_axes(recipe)]
    [status] = {row[-1] for row in rows} or {"is empty"}
    if status != "ok":
        assert all(set(row[len(axes) : -1]) == {None} for row in rows)
        return status
    lengths = [len({row[at] for row in rows}) for at in range(len(axes))]
    values = np.array([row[len(axes) : -1] for row in sorted(rows)], float).T.reshape(-1, *lengths)
    found = {}
    for (key, name), array in zip(recipe.outputs.items(), values, strict=True):
        shape = recipe.shapes.get(name, ())
        own = [axes.index((size, shape[:at].count(size))) for at, size in enumerate(shape)]
        repeats = np.moveaxis(array, own, range(len(own))).reshape(*(lengths[at] for at in own), -1)
        assert (repeats == repeats[..., :1]).all()
        found[key] = repeats[..., 0][()]
    return found


def sql_results(rows, recipe, count):
    return [sql_result([row[1:] for row in rows if row[0] == trial], recipe) for trial in range(count)]


def run_sql(jobs, folder, program, **options):
    import duckdb

    database, results = duckdb.connect(config={"threads": 1}), []
    for d, trials in jobs:
        setup, query, recipe = sql_job(d, trials, **options)
        database.execute(";".join(setup))
        results.append(sql_results(database.execute(query).fetchall(), recipe, len(trials)))
    return results


RUNNERS = {"python": run_python, "r": run_r, "c": run_c, "javascript": run_javascript, "sql": run_sql}


def query(model, setup, **options):
    import duckdb

    database = duckdb.connect(config={"threads": 1})
    database.execute(setup)
    return sorted(database.execute(derive.estimate(model).code("sql", **options)).fetchall(), key=str)


def plain(inputs):
    return {name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in inputs.items()}


def agree(jobs, results, rtol):
    """Each result is that of `d.function()`, or a message where that fails."""
    for (d, trials), found in zip(jobs, results, strict=True):
        for inputs, got in zip(trials, found, strict=True):
            data = {name: value for name, value in inputs.items() if name != "labels"}
            try:
                wanted = d.function(inputs.get("labels"))(**data)
            except derive.DataError as error:
                assert isinstance(got, str) and any(word in got for word in FAULTS), (d, error, got)
                assert got.startswith("no estimate") <= isinstance(error, derive.NoEstimateError), (d, error, got)
                continue
            assert isinstance(got, dict) and list(got) == list(wanted), (d, inputs, got)
            for name, want in wanted.items():
                assert np.shape(got[name]) == np.shape(want) or np.size(want) == 1, (d, name)
                np.testing.assert_allclose(got[name], want, rtol=rtol, atol=1e-9, err_msg=d.text)
