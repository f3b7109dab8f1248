"""A vector model's function: read the inputs, run each stage, and work out the reports."""

import ast
from collections.abc import Iterator, Sequence
from typing import Any

import sympy as sp

from derive.algebra.printing.text import TextPrinter
from derive.errors import UnsupportedError
from derive.export.header import sectioned, title
from derive.export.names import Names
from derive.export.recipe import Recipe
from derive.export.tree import call, fail_if, node
from derive.export.vector import families, levels, regression
from derive.export.vector.writer import Writer, words
from derive.inference.stages import ByLevel, Counts, Gaussian, Minimise, Proportions
from derive.model.model import Input
from derive.numeric.inputs import listed

STAGES: dict[type, Any] = {Counts: families.counts, Gaussian: families.gaussian, Proportions: families.proportions}
STAGES |= {ByLevel: levels.by_level, Minimise: regression.minimise}
SHAPES = {0: "a number", 1: "a vector", 2: "a matrix", 3: "an array with three axes"}


def program(writer: Writer) -> list[ast.stmt]:
    model = writer.model
    if not all(map(_is_written, writer.recipe.derivation.stages)) or len(model.sizes) > 1:
        raise UnsupportedError("this model cannot be written as code", hint="use its function in Python")
    for each in model.inputs.values():
        _read(writer, each)
    _same_rows(writer)
    for stage in writer.recipe.derivation.stages:
        STAGES[type(stage)](writer, stage)
    for name, formula in model.reports.items():
        writer.add("hat = value", hat=writer.name(name.name), value=writer.formula(formula))
    for name in writer.recipe.outputs:
        writer.require(call("isfinite", writer.name(name)), f"the formula for {name} has no finite value")
    return writer.body


def _is_written(stage: Any) -> bool:
    if isinstance(stage, Minimise):
        return all(term.kind != "other" for term in stage.part.terms)
    return type(stage) in STAGES and not (isinstance(stage, Counts) and stage.others)


def _read(writer: Writer, given: Input) -> None:
    parts = {"x": writer.name(given.name), "name": words(given.name), "rank": given.ranks[0]}
    if given.kind != "labels":
        ranks = ast.Tuple([*map(node, sorted(set(given.ranks)))])
        source = "if not is_missing(x): " * given.optional + "x = array(x, name, ranks)"
        writer.optional += [writer.name(given.name)] * given.optional
        writer.add(source, ranks=ranks, **parts)
    else:
        writer.add("x = labelled(x, name, rank)", **parts)
    if given.name in writer.model.label_axes:
        _encode(writer, given, parts)


def _encode(writer: Writer, given: Input, parts: dict[str, Any]) -> None:
    needed = given.name in writer.model.smoothed
    every = ast.Tuple([*map(words, writer.model.label_axes)])
    parts |= {key: writer.names(f"{given.name}_{key}") for key in ("listed", "levels", "codes", "count")}
    writer.optional.append(writer.name("labels"))
    writer.add(
        "listed = stated(labels, name, needed, every); levels = levels(x, listed, name)\n"
        "codes = codes_of(flat(x), levels); count = size(levels)",
        **parts | {"labels": writer.name("labels"), "needed": needed, "every": every},
    )


def _same_rows(writer: Writer) -> None:
    data = [name for name, each in writer.model.inputs.items() if each.sample]
    for name in data[:1]:
        writer.add("n = rows(x)", x=writer.name(name))
    for name in data[1:]:
        differs = writer.value("rows(x) != n", x=writer.name(name))
        writer.body.append(fail_if(differs, f"{data[0]} and {name} share an index, but their lengths differ"))


def notes(recipe: Recipe, names: Names, failures: Sequence[str], usage: Sequence[str]) -> list[str]:
    derivation = recipe.derivation
    show = TextPrinter(derivation.order).show
    formulas = [f"{name} = {show(value)}" for name, value in derivation.estimates.items() if not value.is_Symbol]
    if searched := [name for name, value in derivation.estimates.items() if value.is_Symbol]:
        formulas.append(
            f"{listed(searched)}: found numerically, from the log-likelihood {show(derivation.log_likelihood)}"
        )
    formulas += [f"where {show(sp.Symbol(name))} = {show(value)}" for name, value in derivation.statistics.items()]
    sections = {
        "Model": derivation.text.strip().splitlines(),
        "Estimator": formulas,
        "Inputs": [*_inputs(recipe, names)],
        "Errors, beside inputs that are missing or misshapen": [
            each for each in dict.fromkeys(failures) if "finite" not in each
        ],
        "Use": [
            *usage,
            "The axes of a result are its groups or classes, then columns, then categories; labels are sorted.",
        ],
    }
    return sectioned(f"{title(recipe)} Written by derive.", sections)


def _inputs(recipe: Recipe, names: Names) -> Iterator[str]:
    for symbol in recipe.inputs:
        if (given := recipe.derivation.model.inputs.get(symbol.name)) is None:
            yield 'labels: "seen", or for each input of labels all that can occur; required if they have a prior'
        else:
            role = "known" if given.kind == "known" else f"{given.kind}, one row an observation"
            yield f"{names(symbol)}: {' or '.join(SHAPES[rank] for rank in sorted(set(given.ranks)))} ({role})"
