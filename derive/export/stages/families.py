"""The stages for multivariate normal and Dirichlet data."""

import ast

import sympy as sp

from derive.algebra.nodes import Entry
from derive.export.entries import refuse
from derive.export.grids import Grid
from derive.export.recipe import Recipe, Routine
from derive.export.tree import words
from derive.export.writer import Writer
from derive.inference.stages import Gaussian, Indexed, NormalPrior, Proportions


def gaussian(recipe: Recipe, stage: Gaussian) -> None:
    mean, covariance, data = stage.mean, stage.covariance, sp.Symbol(stage.data)
    if mean.sought and stage.prior and covariance.by:
        raise refuse("a prior on the mean, and a known covariance for each class")

    def write(writer: Writer) -> None:
        writer.section(f"The mean and the covariance of {data}.")
        writer.add("width = columns(x)", x=data)
        if not covariance.sought and not covariance.by:
            writer.add("known = value", value=_covariance(writer, stage.fixed.get(covariance.name), covariance.name))
        group, size = _groups(writer, data, mean)
        if mean.sought:
            writer.add("means = group_means(x, group, size)", x=data, group=group, size=size)
            if stage.prior:
                source = "means = shrunk(means, tally(group, size), known, mean, covariance)"
                writer.add(source, group=group, size=size, **normal_prior(writer, stage.prior))
            writer.add("hat = flat(means)", hat=sp.Symbol(mean.name))
        else:
            value = writer.formula(stage.fixed.get(mean.name, sp.Symbol(mean.name)))
            writer.add("means = as_rows(spread(value, size * width), width)", value=value, size=size)
        if covariance.sought:
            own, count = _groups(writer, data, covariance)
            source = "hat = flat(covariances(x, take_rows(means, group), own, count))"
            writer.add(source, hat=sp.Symbol(covariance.name), x=data, group=group, own=own, count=count)

    recipe.steps.append(Routine(write))


def _groups(writer: Writer, data: sp.Symbol, parameter: Indexed) -> tuple[ast.expr, ast.expr]:
    """The group of each observation, and the number of groups."""
    model = writer.recipe.model
    rows = model.shapes[data][0].range
    sizes = [model.label_axes[labels].size for labels in parameter.by]
    places = [Entry(sp.Symbol(labels), rows[0]) for labels in parameter.by]
    group = Grid(writer, [rows]).place(places, sizes) if places else writer.value("no_codes(rows(x))", x=data)
    return group, writer.count(*sizes)


def normal_prior(writer: Writer, prior: NormalPrior) -> dict[str, ast.expr]:
    """Its mean and covariance, whose size is the variable `width`."""
    mean = writer.value("spread(value, width)", value=writer.formula(prior.mean))
    multiple = None if prior.is_matrix else prior.covariance
    return {"mean": mean, "covariance": _covariance(writer, multiple, str(prior.covariance))}


def _covariance(writer: Writer, multiple: sp.Expr | None, name: str) -> ast.expr:
    """A multiple of the identity, or else the input of that name."""
    if multiple is not None:
        holds = writer.value("v > 0", v=writer.formula(multiple))
        writer.add("if not holds: fail(message)", holds=holds, message=words(f"the model needs {multiple} > 0"))
        return writer.value("diagonal(zeros(width) + v)", v=writer.formula(multiple))
    if sp.Symbol(name) not in writer.recipe.inputs:
        raise refuse("a covariance that is a formula")
    return writer.formula(sp.Symbol(name))


def proportions(recipe: Recipe, stage: Proportions) -> None:
    parts = {"hat": sp.Symbol(stage.parameter), "x": sp.Symbol(stage.data)}
    recipe.steps.append(Routine(lambda writer: writer.add("hat = dirichlet(x)", **parts)))
