"""The stage for a linear predictor: least squares by QR, or Newton's method on its loss."""

import ast
from functools import reduce
from itertools import accumulate
from typing import Any

import sympy as sp

from derive.algebra.indexed.nodes import unindexed
from derive.algebra.nodes import Area, Series
from derive.algebra.terms import find
from derive.export.tree import binary, call, node
from derive.export.vector import losses
from derive.export.vector.families import normal_prior
from derive.export.vector.writer import Writer, refuse, words
from derive.inference.stages import Minimise, Penalty, Term


def minimise(writer: Writer, stage: Minimise) -> None:
    _refuse_the_rare(stage)
    part = stage.part
    writer.section(f"The regression of {part.data}.")
    for whole in map(unindexed, part.scalar.integers if part.scalar else ()):
        if all(symbol.name in writer.model.inputs for symbol in whole.free_symbols):
            writer.require(call("is_whole", writer.formula(whole)), f"{whole} must be a whole number")
    writer.needs(stage.requires)
    blocks, widths = zip(*(_columns(writer, term) for term in part.terms), strict=True)
    priors = [_prior(writer, *pair) for pair in zip(stage.penalties, widths, strict=True)]
    priors += [_prior(writer, Penalty(each.name, *[sp.S.Zero] * 4), node(1)) for each in stage.others]
    writer.add("design = blocks; prior = priors", blocks=_beside(blocks), priors=_beside(priors))
    starts = [None, *accumulate(widths[:-1], lambda start, width: binary(start, ast.Add, width))]
    places = [
        call("positions", width) if start is None else binary(start, ast.Add, call("positions", width))
        for start, width in zip(starts, widths, strict=True)
    ]
    writer.add("coefficients = found", found=_solver(writer, stage, places))
    for term, start, own, width in zip(part.terms, starts, places, widths, strict=True):
        hat = writer.name(term.name)
        if part.scalar is None:
            values = writer.value("take_columns(coefficients, own)", own=own)
            writer.result(term.name, values, [writer.count(part.data), *([width] if term.kind != "column" else [])])
        elif term.kind == "column":
            writer.add("hat = as_float(coefficients[start])", hat=hat, start=start or 0)
        else:
            writer.add("hat = coefficients[own]", hat=hat, own=own)
    for at, unknown in enumerate(stage.others):
        value = writer.value("as_float(coefficients[columns(design) + at])", at=at)
        hat = writer.name(part.law.own(unknown).name)
        writer.add("hat = sqrt(value)" if unknown in part.law.squares else "hat = value", hat=hat, value=value)
    if stage.rest is not None:
        _rest(writer, stage)


def _refuse_the_rare(stage: Minimise) -> None:
    reasons = {
        "an integral in its density": find(stage.loss, (Area, Series)),
        "a sine or cosine of its predictor": find(stage.loss, (sp.sin, sp.cos), [stage.part.eta]),
        "a full prior covariance outside least squares": not _is_least_squares(stage)
        and any(each.normal for each in stage.penalties),
        "bounds on a softmax, or a prior on it that is neither normal nor Laplace": stage.part.scalar is None
        and any(each.is_bounded or not each.is_quadratic for each in stage.penalties),
    }
    for reason, applies in reasons.items():
        if applies:
            raise refuse(reason)


def _beside(blocks: Any) -> ast.expr:
    return reduce(lambda left, right: call("beside", left, right), blocks)


def _columns(writer: Writer, term: Term) -> tuple[ast.expr, ast.expr]:
    """A term's block of the design, and its width."""
    if term.kind == "column":
        return writer.value("as_rows(zeros(n) + value, 1)", value=writer.formula(term.source)), node(1)
    if term.kind == "matrix":
        return node(writer.name(term.source.name)), call("columns", writer.name(term.source.name))
    return _indicators(writer, term.source.name), node(writer.count(term.source.name))


def _indicators(writer: Writer, labels: str) -> ast.expr:
    return call("matches", writer.codes(labels), call("positions", writer.count(labels)))


def _prior(writer: Writer, penalty: Penalty, width: ast.expr) -> ast.expr:
    for symbol in sorted(sp.Tuple(penalty.smooth, penalty.l1).free_symbols, key=str):
        if (given := writer.model.inputs.get(symbol.name)) and given.ranks == (1,):
            is_long_enough = writer.value("size(x) == width", x=writer.name(given.name), width=width)
            writer.require(is_long_enough, f"{given.name} must have one value for each entry of {penalty.name}")
    formulas = map(writer.formula, (*penalty.at_zero, penalty.l1, penalty.lower, penalty.upper))
    return call("penalty", width, words(f"each known value in the prior of {penalty.name}"), *formulas)


def _is_least_squares(stage: Minimise) -> bool:
    plain = (
        each.is_quadratic and not each.is_kinked and (each.curvature != 0 or each.slope == 0)
        for each in stage.penalties
    )
    return stage.squares is not None and all(plain)


def _least_squares(writer: Writer, stage: Minimise, places: list[ast.expr]) -> ast.expr:
    assert stage.squares
    weights, target = stage.squares
    parts = {"weights": writer.formula(weights), "target": writer.formula(target - stage.part.offset)}
    writer.add("equations = weighted_rows(design, weights, target)", **parts)
    for penalty, own in zip(stage.penalties, places, strict=True):
        if prior := penalty.normal:
            writer.add("width = size(own)", own=own)
            writer.add(
                "equations = above(equations, normal_rows(mean, covariance, scale, own, columns(design)))",
                **normal_prior(writer, prior) | {"scale": writer.formula(stage.scale), "own": own},
            )
    return writer.value("least_squares(equations, flat(take_rows(prior, 0)), flat(take_rows(prior, 1)))")


def _solver(writer: Writer, stage: Minimise, places: list[ast.expr]) -> ast.expr:
    part, first = stage.part, stage.penalties[0]
    writer.settings["KINKED"] |= any(each.is_kinked for each in stage.penalties)
    is_free = part.terms[0].source == 1 and first.smooth == 0 and not first.is_kinked
    if part.scalar is None:
        outcomes = _indicators(writer, part.data)
        return writer.value("softmax_regression(design, free, outcomes, prior)", free=is_free, outcomes=outcomes)
    if _is_least_squares(stage):
        return _least_squares(writer, stage, places)
    losses.law(writer, stage)
    losses.bend(writer, stage, places)
    losses.search(writer, stage)
    return writer.value("quietly(regression(design, free, law, prior, bend, search))", free=is_free)


def _rest(writer: Writer, stage: Minimise) -> None:
    """The other unknowns of the family, given the predictor."""
    assert stage.rest is not None
    part, model = stage.part, stage.rest.model
    eta = writer.value(
        "times(design, coefficients)" + (" + offset" if part.offset != 0 else ""), offset=writer.formula(part.offset)
    )
    names = [*(entry.base.name for entry in model.data), *map(str, model.known)]
    given = {name: eta if name == part.eta.name else writer.name(name) for name in names}
    has_spare_rows = writer.value("n > columns(design)")
    is_free = not part.law.priors and not any(each.is_bounded for each in stage.penalties)
    if is_free:
        writer.require(has_spare_rows, "no estimate: the coefficients can fit any such data exactly, leaving no spread")
    may_be_exact = is_free and stage.squares is not None and stage.rest.kind == "closed"
    writer.add("found = value", value=writer.scalar_call(stage.rest, given, allows_edge=may_be_exact))
    for name in (model.own(each).name for each in model.sought):
        writer.add("hat = lookup(found, key)", hat=writer.name(name), key=words(name))
