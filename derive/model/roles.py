"""What each name stands for: data, a parameter with a prior, sought or known."""

from dataclasses import dataclass

import sympy as sp

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import depends, find, walk
from derive.errors import ModelError, UnsupportedError
from derive.model.distributions import Distribution
from derive.model.formulas import suggestion
from derive.model.model import base_of
from derive.model.statements import Statements

MAX_UNKNOWNS = 12


@dataclass(frozen=True)
class Roles:
    observations: list[Distribution]
    priors: list[Distribution]
    sought: list[sp.Symbol]
    data: list[Entry]


def assign_roles(text: Statements, use_priors: bool | None) -> Roles:
    used = _used(text, text.laws)
    priors = [law for law in text.laws if not isinstance(law.variable, Entry) and base_of(law.variable) in used]
    observations = [law for law in text.laws if law not in priors]
    data = _data(text, observations)
    _check_structure(text, observations, priors, bool(use_priors))
    sought = _sought(text, observations, priors, data, use_priors is not False)
    if use_priors is False:
        sought = [symbol for symbol in sought if symbol in _used(text, observations)]
    if not sought:
        _nothing_to_estimate(text, observations, data)
    if len(sought) > MAX_UNKNOWNS:
        raise UnsupportedError(f"a scalar model has at most {MAX_UNKNOWNS} unknowns", text.places[sought[MAX_UNKNOWNS]])
    _check_names(text, sought, data, used | {base_of(law.variable) for law in text.laws})
    return Roles(observations, priors, sought, data)


def _used(text: Statements, laws: list[Distribution]) -> frozenset[sp.Symbol]:
    return frozenset().union(*(law.symbols for law in laws), symbols_in(text.likelihood[0]) if text.likelihood else ())


def _data(text: Statements, observations: list[Distribution]) -> list[Entry]:
    formulas = [law.variable for law in observations] + [*text.statistics.values(), *(text.likelihood or ())[:1]]
    for law in text.laws:
        formulas += [law.density, *law.support, *(part for _, part in (*law.cuts, *law.flags))]
    entries = list(dict.fromkeys(entry for formula in formulas for entry in find(formula, Entry)))
    nodes = [node for formula in formulas for node in walk(formula)]
    for entry in entries:
        place = text.places[entry.base]
        if any(other.base == entry.base and other != entry for other in entries):
            raise ModelError(f"'{entry.base}' has two different indices", place, "give each sample its own name")
        if nodes.count(entry.base) > nodes.count(entry):
            raise ModelError(
                f"'{entry.base}' is used with and without an index", place, f"write {entry.base}[{entry.indices[0]}]"
            )
    return entries


def _check_structure(
    text: Statements, observations: list[Distribution], priors: list[Distribution], use_priors: bool
) -> None:
    if not observations and not text.likelihood:
        span = text.laws[0].span if text.laws else None
        raise ModelError("the model has no observations", span, "add a line such as x[i] ~ Normal(mu, 1)")
    for law in text.laws:
        own = getattr(law.variable, "indices", ())
        if stray := [index for index in text.sizes if index in law.symbols and index not in own]:
            hint = f"write {base_of(law.variable)}[{stray[0]}] on the left"
            raise ModelError(f"the index {stray[0]} is not on the left side", law.span, hint)
        if law.variable.is_Pow and law not in priors:
            raise ModelError(f"no other distribution uses '{law.variable.base}'", law.span)
    if text.likelihood and depends(text.likelihood[0], text.sizes):
        raise ModelError("an index stands outside a sum", text.likelihood[1], "write sum(x[i])")
    if use_priors and not priors:
        lone = [law for law in observations if law.variable.is_Symbol and len(observations) > 1]
        names = [symbol.name for symbol in _used(text, observations) if lone and symbol not in lone[0].symbols]
        hint = suggestion(lone[0].variable.name, names) if lone else ""
        raise ModelError(
            "MAP needs a prior, and the model has none",
            text.places[lone[0].variable] if hint else None,
            hint or "add a line such as theta ~ Beta(2, 2), or ask for the MLE",
        )
    _check_no_circle(text.laws)


def _check_no_circle(laws: list[Distribution]) -> None:
    while free := [law for law in laws if not any(base_of(other.variable) in law.symbols for other in laws)]:
        laws = [law for law in laws if law not in free]
    if laws:
        raise ModelError("these distributions are defined by one another", laws[0].span)


def _sought(
    text: Statements, observations: list[Distribution], priors: list[Distribution], data: list[Entry], is_map: bool
) -> list[sp.Symbol]:
    in_order = sorted(text.places, key=lambda symbol: text.places[symbol].start)
    if asked := text.declared["estimate"]:
        return [symbol for symbol in in_order if symbol in asked]
    if text.likelihood and not priors:
        raise ModelError(
            "a likelihood does not say what is unknown", text.likelihood[1], "add a line such as: estimate theta"
        )
    given = [part for law in observations for part in (*law.integers, *(end for _, end in law.cuts))]
    if priors and is_map:
        given += [symbol for law in observations for symbol in law.spreads]
    passed = {*text.sizes, *text.sizes.values(), *text.statistics, *(entry.base for entry in data)}
    passed = passed.union(*map(symbols_in, given))
    wanted = {symbol for law in observations for symbol in law.symbols} - passed
    wanted |= {base_of(law.variable) for law in priors}
    return [symbol for symbol in in_order if symbol in wanted and symbol not in text.declared["known"]]


def _nothing_to_estimate(text: Statements, observations: list[Distribution], data: list[Entry]) -> None:
    candidates = _used(text, observations) - {*text.sizes, *(entry.base for entry in data)}
    names = [symbol for symbol in text.places if symbol in candidates]
    spare = [symbol for symbol in names if symbol not in text.declared["known"]]
    hint = f"to estimate {spare[0]}, add: estimate {spare[0]}" if spare else "put a name in place of the unknown value"
    if "pi" in text.names and "pi" in text.reader.meanings and not spare:
        hint = "pi is read as the constant here; to estimate it, add: estimate pi"
    span = observations[0].span if observations else None
    raise ModelError(
        "there is nothing to estimate", span, "take the unknown out of 'known'" if names and not spare else hint
    )


def _check_names(text: Statements, sought: list[sp.Symbol], data: list[Entry], used: frozenset[sp.Symbol]) -> None:
    extra = frozenset().union(*map(symbols_in, [*text.reports.values(), *(each for each, _ in text.constraints)]))
    mentions = [
        (symbol, span)
        for kind in text.declared.values()
        for symbol, span in kind.items()
        if symbol not in extra or symbol in sought
    ]
    mentions += [(symbol, text.places[symbol]) for symbol in text.choices]
    for condition, span in text.constraints:
        if symbols_in(condition) and not depends(
            condition, used | {s for value in text.reports.values() for s in symbols_in(value)}
        ):
            mentions.append((min(symbols_in(condition), key=str), span))
    for symbol, span in mentions:
        if symbol not in used:
            raise ModelError(f"no distribution uses '{symbol}'", span, suggestion(symbol.name, map(str, used)))
    observed = {*(entry.base for entry in data), *text.sizes, *text.sizes.values(), *text.statistics}
    observed |= {law.variable for law in text.laws if not any(law.variable in other.symbols for other in text.laws)}
    for symbol, span in text.declared["estimate"].items():
        if symbol in text.declared["known"] or (
            symbol in observed and not depends((text.likelihood or [sp.S.One])[0], [symbol])
        ):
            raise ModelError(f"'{symbol}' is given, so it cannot be estimated", span)
    for name, value in text.statistics.items():
        if depends(value, sought):
            raise ModelError("a statistic cannot depend on an unknown", text.places[name], "use 'report' for that")
        if name in used and depends(value, [base_of(law.variable) for law in text.laws]):
            raise ModelError("a distribution cannot use a statistic of the observations", text.places[name])
    for name, value in text.reports.items():
        if name in used or name in text.statistics:
            raise ModelError(f"'{name}' is already in use", text.places[name], "give the report a name of its own")
        if depends(value, text.sizes) or not depends(value, [*sought, *text.reports]):
            raise ModelError("a report is one function of the unknowns", text.places[name])
