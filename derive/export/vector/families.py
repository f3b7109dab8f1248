"""The stages for categorical, multinomial, multivariate normal and Dirichlet data."""

import ast
from typing import Any

import sympy as sp

from derive.algebra.nodes import relation
from derive.export.tree import call
from derive.export.vector.writer import Writer, refuse, words
from derive.inference.stages import Counts, Gaussian, NormalPrior, Proportions


def counts(writer: Writer, stage: Counts) -> None:
    if not stage.parameter.sought:
        raise refuse("known probabilities")
    writer.section(f"{stage.parameter.name}: the shares of the counts.")
    sizes = _tallied(writer, stage) if stage.is_labels else _summed(writer, stage)
    if stage.prior is not None:
        writer.needs([relation(sp.Gt, stage.prior, 0)])
        parts = {"prior": writer.formula(stage.prior), "name": words("the prior's argument")}
        writer.add("extra = across(spread(prior, columns(counts), name) - 1, rows(counts))", **parts)
        is_by_column = stage.is_labels and stage.parameter.per_column
        writer.add("counts = counts + " + ("extra * occurs" if is_by_column else "extra"))
    writer.result(stage.parameter.name, writer.value("shares(counts)"), sizes)


def _tallied(writer: Writer, stage: Counts) -> list[Any]:
    axes, data = writer.axes(stage.parameter.by), writer.name(stage.data)
    own = writer.axes([stage.data])
    if stage.rank == 2:
        writer.add("width = columns(x); place = positions(n * width)", x=data)
        axes = [(writer.value("codes[quotient(place, width)]", codes=codes), count) for codes, count in axes]
        if stage.parameter.per_column:
            axes.append((writer.value("place % width"), writer.names("width")))
    code, size = writer.cell([*axes, *own], None)
    writer.add("counts = as_rows(tally(code, size), count)", code=code, size=size, count=own[0][1])
    if stage.parameter.per_column and stage.prior is not None:
        code, size = writer.cell([axes[-1], *own], None)
        writer.add(
            "occurs = as_rows(either(tally(code, size) > 0, not is_missing(listed)), count)\n"
            "occurs = take_rows(occurs, positions(rows(counts)) % width)",
            **{"code": code, "size": size, "count": own[0][1], "listed": writer.names(f"{stage.data}_listed")},
        )
    return [size for _, size in (*axes, *own)]


def _summed(writer: Writer, stage: Counts) -> list[Any]:
    data, axes = writer.name(stage.data), writer.axes(stage.parameter.by)
    writer.require(
        writer.value("both(x >= 0, x == round(x))", x=data), f"{stage.data} must hold whole numbers, none negative"
    )
    writer.add("counts = as_rows(x, size(x))" if stage.rank == 1 else "counts = x", x=data)
    if stage.trials is not None:
        optional = [name for name in map(str, stage.trials.free_symbols) if writer.model.inputs[name].optional]
        start = len(writer.body)
        totals = writer.value("row_sums(counts) == trials", trials=writer.formula(stage.trials))
        writer.require(totals, f"the counts in each row of {stage.data} must sum to {stage.trials}")
        for name in optional:
            writer.body[start:] = [
                ast.If(writer.value("not is_missing(x)", x=writer.name(name)), writer.body[start:], [])
            ]
    code, size = writer.cell(axes, writer.value("rows(counts)"))
    writer.add("counts = group_sums(counts, code, size)", code=code, size=size)
    return [*(size for _, size in axes), writer.value("columns(counts)")]


def gaussian(writer: Writer, stage: Gaussian) -> None:
    mean, covariance, data = stage.mean, stage.covariance, writer.name(stage.data)
    if mean.sought and (
        not set(covariance.by) <= set(mean.by) or (stage.prior and (covariance.sought or covariance.by))
    ):
        raise refuse("a mean that has no closed form")
    writer.section(f"The mean and the covariance of {stage.data}.")
    code, size = writer.cell(axes := writer.axes(mean.by), writer.names("n"))
    writer.add("width = columns(x); group = code", x=data, code=code)
    width = writer.names("width")
    if not covariance.sought:
        if covariance.by:
            raise refuse("a known covariance for each class")
        writer.add("known = value", value=_known_covariance(writer, stage.fixed.get(covariance.name), covariance.name))
    if mean.sought:
        writer.add("means = group_means(x, group, size)", x=data, size=size)
        if stage.prior:
            source = "means = shrunk(means, tally(group, size), known, mean, covariance)"
            writer.add(source, size=size, **normal_prior(writer, stage.prior))
        writer.result(mean.name, writer.names("means"), [*(size for _, size in axes), width])
    else:
        value = writer.formula(stage.fixed.get(mean.name, sp.Symbol(mean.name)))
        writer.add(
            "means = as_rows(spread(value, size * width, name), width)", value=value, size=size, name=words(mean.name)
        )
    if covariance.sought:
        code, size = writer.cell(axes := writer.axes(covariance.by), writer.names("n"))
        found = writer.value("covariances(x, take_rows(means, group), code, size)", x=data, code=code, size=size)
        writer.result(covariance.name, found, [*(size for _, size in axes), width, width])


def normal_prior(writer: Writer, prior: NormalPrior) -> dict[str, ast.expr]:
    """Its mean and covariance, checked against the variable `width`."""
    mean = writer.value("spread(value, width, name)", value=writer.formula(prior.mean), name=words("the prior's mean"))
    multiple = None if prior.is_matrix else prior.covariance
    return {"mean": mean, "covariance": _known_covariance(writer, multiple, str(prior.covariance))}


def _known_covariance(writer: Writer, multiple: sp.Expr | None, name: str) -> ast.expr:
    """A multiple of the identity, or else the input of that name."""
    if multiple is None and name not in writer.model.inputs:
        raise refuse("a covariance that is a formula")
    given = (
        writer.name(name)
        if multiple is None
        else writer.value("diagonal(zeros(width) + v)", v=writer.formula(multiple))
    )
    return writer.value("known_covariance(given, width, name)", given=given, name=words(name))


def proportions(writer: Writer, stage: Proportions) -> None:
    writer.section(f"{stage.parameter} has no closed form.")
    writer.add("hat = found", hat=writer.name(stage.parameter), found=call("dirichlet", writer.name(stage.data)))
