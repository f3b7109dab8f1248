"""Runs exported code for real: many functions, each on many inputs, in one process a language.

A job is (derivation, list of inputs). Each runner gives, for each job and input, a dict of results or the message.
"""

import json
import math
import subprocess
import sys

import numpy as np

from derive.export.recipe import make_recipe
from derive.export.sql_tables import distinct, identifier, tables_of

GCC = ["-std=c99", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]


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
    return f"matrix({vector}, {len(value)}, byrow = TRUE)" if np.ndim(value) == 2 else vector


def run_r(jobs, folder, program, **options):
    lines = [R_START, *(d.code("r", f"f{at}", **options) for at, (d, _) in enumerate(jobs))]
    lines += [f"show(do.call(f{at}, {in_r(inputs)}))" for at, (_, trials) in enumerate(jobs) for inputs in trials]
    (folder / "all.R").write_text("\n".join(lines), "utf-8")
    return parsed(output_of(program("Rscript"), "--vanilla", folder / "all.R"), jobs)


def run_javascript(jobs, folder, program, **options):
    lines = ['"use strict";', *(d.code("javascript", f"f{at}", **options) for at, (d, _) in enumerate(jobs))]
    lines += [
        "function show(f, inputs) {",
        '  try { console.log(Object.entries(f(inputs)).flat().join("\\t")); }',
        "  catch (error) { if (!(error instanceof RangeError)) throw error; console.log(`!${error.message}`); }",
        "}",
        *(f"show(f{at}, {json.dumps(inputs)});" for at, (_, trials) in enumerate(jobs) for inputs in trials),
    ]
    (folder / "all.js").write_text("\n".join(lines), "utf-8")
    return parsed(output_of(program("node"), folder / "all.js"), jobs)


def run_c(jobs, folder, program, **options):
    lines, calls = [d.code("c", f"f{at}", **options) for at, (d, _) in enumerate(jobs)], []
    for at, (d, trials) in enumerate(jobs):
        recipe = make_recipe(d, "f", **options)
        for inputs in trials:
            values = {
                name: ", ".join(number(each, "NAN", "INFINITY") for each in [*np.ravel(value)])
                for name, value in inputs.items()
            }
            arguments = []
            for arrays in recipe.samples.values():
                arguments += [
                    *(f"(double[]){{{values[each.name] or 0}}}" for each in arrays),
                    str(len(inputs[arrays[0].name])),
                ]
            arguments += [values[each.name] for each in recipe.numbers]
            keys = "\\t".join(f"{key}\\t%.17g" for key in recipe.outputs)
            fields = ", ".join(f"((double *)&r)[{place}]" for place in range(len(recipe.outputs)))
            calls.append(
                f"{{ f{at}_result r; int s = f{at}({', '.join([*arguments, '&r'])}); "
                f'if (s) printf("!%s\\n", isnan(*(double *)&r) ? f{at}_message(s) : ""); '
                f'else printf("{keys}\\n", {fields}); }}'
            )
    (folder / "all.c").write_text(
        "\n".join([*lines, "#include <stdio.h>", "int main(void) {", *calls, "return 0; }\n"]), "utf-8"
    )
    output_of(program("gcc"), *GCC, folder / "all.c", "-o", folder / "all", "-lm")
    return parsed(output_of(folder / "all"), jobs)


def sql_job(d, trials, double="DOUBLE", **options):
    """The statements that make the tables, with one group a trial; the query; and the names of the results."""
    recipe, setup = make_recipe(d, "f", **options), []
    for table in tables_of(recipe, [], []):
        rows = []
        for trial, inputs in enumerate(trials):
            for row in np.broadcast(0, *(np.atleast_1d(inputs[each.name]) for each in table.columns)):
                cells = (f"CAST('{number(cell, 'NaN', 'Infinity')}' AS {double})" for cell in row[1:])
                rows.append(f"({', '.join([str(trial), *cells])})")
        columns = ["trial", *table.columns.values()]
        named = ", ".join(f"v.c{at} AS {identifier(column)}" for at, column in enumerate(columns))
        source = f"(VALUES {', '.join(rows)}) AS v({', '.join(f'c{at}' for at in range(len(columns)))})"
        setup += [
            f"DROP VIEW IF EXISTS {table.name}",
            f"CREATE TEMPORARY VIEW {table.name} AS SELECT {named} FROM {source}",
        ]
    return setup, d.code("sql", by="trial", **options), list(distinct(recipe.outputs))


def sql_results(rows, keys, count):
    """A trial with no rows at all is no group, so it has no row of results."""
    assert all(row[-1] == "ok" or set(row[1:-1]) == {None} for row in rows)
    found = {row[0]: dict(zip(keys, row[1:-1], strict=True)) if row[-1] == "ok" else row[-1] for row in rows}
    return [found.get(trial, "is empty") for trial in range(count)]


def run_sql(jobs, folder, program, **options):
    import duckdb

    database, results = duckdb.connect(config={"threads": 1}), []
    for d, trials in jobs:
        setup, query, keys = sql_job(d, trials, **options)
        database.execute(";".join(setup))
        results.append(sql_results(database.execute(query).fetchall(), keys, len(trials)))
    return results


RUNNERS = {"python": run_python, "r": run_r, "c": run_c, "javascript": run_javascript, "sql": run_sql}
