"""Names that are applied to arguments in a matrix formula: J(w), p(w | D), and a student's own g(z)."""

from dataclasses import replace
from typing import TYPE_CHECKING

import sympy as sp
from lark import Token, Tree

from derive.algebra.nodes import Entry, symbols_in
from derive.grading.nodes import CONSTANT, Opaque, label
from derive.grading.reading.calls import CURVES
from derive.grading.reading.names import Dressed, dressed
from derive.grading.reading.syntax import Unreadable, factors_of, items, kind, leaves, opened, spelled
from derive.model.families import BY_NAME

if TYPE_CHECKING:
    from derive.grading.vector.reading.reader import VectorReader

LETTERS = {**CURVES, "J": "J", "loss": "J", "Loss": "J", "cost": "J", "post": "posterior", "Posterior": "posterior"}
DENSITIES = ("p", "P", "Pr", "f", "pi")
DATA = ("D", "X", "Y", "data", "Data", "dots")


def labelled(reader: "VectorReader", atom: Token, written: Dressed, bracket: Tree | None) -> sp.Expr | None:
    """None if the name is a value, so that a bracket after it is another factor."""
    is_own = atom in reader.words.own or written.key in reader.own.given
    if bracket is None:
        is_named = atom in LETTERS or reader.defined(f"{atom}()") is not None and atom not in ("p", "P", "Pr", "pi")
        is_value = is_own or atom in reader.indices or _is_customary(reader, written) or atom in reader.functions
        return _curve(atom, written, []) if is_named and not is_value else None
    signs = [part for part in bracket.children[2:-1:2] if part in ("|", ";")]
    is_density = atom in DENSITIES and not is_own and not any(leaf.type == "SIGN" for leaf in leaves(bracket))
    if atom in reader.functions and "|" not in signs and not is_own:
        return _applied(reader, atom, bracket)
    if atom in DENSITIES and signs or is_density and not written.subscript and atom in "pPPr":
        return _probability(reader, atom, bracket)
    if atom == "f" and is_density and reader.words.matrices:
        entries = [each for each in _values(reader, items(bracket)) if isinstance(each, Entry)]
        if entries and entries[0].base in reader.words.observed:
            return Entry(reader.words.customary["eta"], entries[0].indices[0])  # any predictor
    is_named = atom in LETTERS or atom in ("f", "F", "g") or reader.defined(f"{atom}()") is not None
    if is_named and not is_own and not (written.subscript and _is_customary(reader, written)):
        arguments = _values(reader, _before(bracket))
        is_moving = not arguments or any(map(reader.is_moving, arguments))
        return _curve(atom, written, arguments) if is_moving else Opaque(sp.Symbol(f"{atom}()"))
    is_law = "|" in signs or atom.lower() in BY_NAME and not is_own and len(items(bracket)) > 1
    return Opaque(sp.Symbol(f"{atom}()")) if is_law else None


def _is_customary(reader: "VectorReader", written: Dressed) -> bool:
    is_family = any(key.startswith(f"{written.base}_") for key in (*reader.own.given, *reader.own.phrases))
    return written.base in reader.words.customary or bool(written.subscript) and is_family


def _curve(atom: Token, written: Dressed, arguments: list[sp.Expr]) -> sp.Expr:
    if any("'" in spelled(each) for each in written.others) or written.accents[:1] == ["hat"]:
        return Opaque(sp.Symbol(f"{atom}'()"))
    name = "_".join(filter(None, [LETTERS.get(atom, atom), written.subscript, *written.accents]))
    return label(name, *arguments)


def _before(bracket: Tree) -> list[Tree]:
    bar = next((at for at, part in enumerate(bracket.children) if kind(part) == "SEP" and part in ("|", ";")), -1)
    return bracket.children[1:bar:2]


def _values(reader: "VectorReader", parts: list[Tree]) -> list[sp.Expr]:
    """Those that can be read."""
    values = []
    for part in parts:
        try:
            values.append(reader.value(part))
        except Unreadable:
            continue
    return values


def _probability(reader: "VectorReader", atom: Token, bracket: Tree) -> sp.Expr:
    before = _before(bracket)
    subjects, given = _values(reader, before), _values(reader, items(bracket)[len(before) :])
    if any(len(item.children) > 1 for item in items(bracket)):  # p(y = k | x)
        return Opaque(sp.Symbol("p()"))
    is_sample = any(spelled(item) in DATA for item in items(bracket)[len(before) :])
    if subjects and len(subjects) == len(before) and all(map(reader.is_moving, subjects)):
        name = "posterior" if is_sample or any(symbols_in(each) & reader.words.observed for each in given) else "prior"
        return label(name, *subjects, subject=tuple(subjects))
    if any(map(reader.is_moving, subjects)) or not (subjects or spelled(before[0]) in DATA):
        return Opaque(sp.Symbol("p()"))
    if unknowns := [each for each in given if reader.is_moving(each)]:
        return label("density", *unknowns, subject=tuple(subjects))
    return CONSTANT if spelled(before[0]) in DATA and not given else Opaque(sp.Symbol("p()"))


def _applied(reader: "VectorReader", atom: Token, bracket: Tree) -> sp.Expr:
    """The body of the student's function, read with these arguments."""
    head, body = reader.functions[atom]
    keys = [dressed(*opened(factors_of(item)[0])).key for item in items(head)]
    if len(keys) != len(items(bracket)):
        raise Unreadable(f"{atom} takes {len(keys)} of these", bracket)
    arguments = dict(zip(keys, map(reader.value, items(bracket)), strict=True))
    if reader.depth > 1:
        raise Unreadable("too many functions rest on one another", atom)
    return replace(reader, indices={**reader.indices, **arguments}, depth=reader.depth + 1).value(body)
