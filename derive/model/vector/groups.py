"""A scalar family with parameters by group or by column, as one scalar model for each level of indices."""

from collections.abc import Collection

import sympy as sp
from lark import Tree

from derive.algebra.nodes import Entry
from derive.algebra.terms import find, walk
from derive.errors import ModelError, UnsupportedError
from derive.model.build import read_model
from derive.model.model import fresh
from derive.model.vector.excerpt import Excerpt
from derive.model.vector.parts import Grouped, Indexed, Level
from derive.model.vector.roles import Roles
from derive.model.vector.statements import Law


def is_within(parameter: Indexed, by: Collection[str], per_column: bool) -> bool:
    """Whether the parameter has one value in each cell."""
    return set(parameter.by) <= set(by) and per_column >= parameter.per_column


def grouped(law: Law, roles: Roles) -> Grouped:
    if not law.indices:
        raise UnsupportedError("here every observation needs an index", law.span, f"write {law.name}[i] on the left")
    parameters = _parameters(law, roles)
    unknowns = [each for each in parameters if each.sought]
    if not unknowns:
        raise UnsupportedError("this distribution has nothing to estimate", law.span, "name an unknown in it")
    shapes = sorted({(each.by, each.per_column): 0 for each in unknowns}, key=lambda key: -len(key[0]) - key[1])
    levels = []
    for by, per_column in shapes:
        names = tuple(each.name for each in unknowns if (each.by, each.per_column) == (by, per_column))
        varying = [each.name for each in parameters if not is_within(each, by, per_column)]
        text = _cell(law, roles, names, varying, _size(law, roles, by, per_column))
        levels.append(Level(names, by, per_column, text))
    whole = _cell(law, roles, [each.name for each in unknowns], (), roles.size)
    scalar = whole.read(read_model)
    for each in (each for each in parameters if not each.sought and sp.Symbol(each.name) in scalar.known):
        roles.takes(each.name, "known", len(each.by) + each.per_column, 0)
    return Grouped(law.name.name, len(law.indices), tuple(parameters), tuple(levels), scalar, whole)


def _parameters(law: Law, roles: Roles) -> list[Indexed]:
    """Those of the law and of its priors. The data in the law become inputs."""
    found: dict[sp.Symbol, Indexed] = {}
    entries, nodes = find(sp.Tuple(law.variable, law.formulas), Entry), list(walk(law.formulas))
    labels = {index for entry in entries for index in entry.indices}
    for entry in (entry for entry in entries if entry.base in roles.data and entry not in labels):
        if entry.indices != law.indices[: len(entry.indices)]:
            raise ModelError(f"the indices of '{entry.base}' are not those of the left side", law.span)
        roles.takes(entry.base, "numbers", len(entry.indices))
    for name in sorted(law.symbols - roles.data - roles.indices, key=lambda name: roles.text.places[name].start):
        uses = [entry for entry in entries if entry.base == name] or [name]
        if nodes.count(uses[0]) != nodes.count(name):
            raise ModelError(f"'{name}' is used with two different indices", roles.text.places[name])
        found[name] = roles.indexed(uses[0], law, "mu[g[i]] or mu[c[i], j]")
        if prior := roles.priors.get(name):
            found |= {sp.Symbol(each.name): each for each in _of_prior(prior, found[name], law, roles)}
    for name, prior in ((name, roles.priors[name]) for name in found if name in roles.priors):
        others = [found[other] for other in prior.symbols & {*roles.sought} if other in found]
        if (
            prior.symbols & roles.data
            or len(others) < len(prior.symbols & {*roles.sought})
            or any((other.by, other.per_column) != (found[name].by, found[name].per_column) for other in others)
        ):
            raise UnsupportedError("this prior depends on data, or on an unknown with other indices", prior.span)
    return list(found.values())


def _of_prior(prior: Law, parameter: Indexed, law: Law, roles: Roles) -> list[Indexed]:
    """The prior's own names. One that is indexed as its left side is has the shape of the parameter."""
    if prior.scalar is None:
        hint = f"write a scalar family for {parameter.name}"
        raise UnsupportedError("each entry of this parameter needs a prior of its own", prior.span, hint)
    entries = [entry for entry in find(prior.formulas, Entry) if entry.base != prior.name]
    axes = len(parameter.by) + parameter.per_column
    if any(entry.indices != prior.indices or len(entry.indices) != axes for entry in entries):
        raise UnsupportedError("this prior's arguments need all the indices of its left side, or none", prior.span)
    shapes = {entry.base: (parameter.by, parameter.per_column) for entry in entries}
    names = sorted(prior.symbols - roles.indices - law.symbols, key=str)
    return [Indexed(name.name, *shapes.get(name, ((), False)), sought=False) for name in names]


def _size(law: Law, roles: Roles, by: tuple[str, ...], per_column: bool) -> sp.Symbol:
    """The name for the number of values in a cell."""
    is_pooled = len(law.indices) > 1 and not per_column
    if not by and not is_pooled:
        return roles.size
    letters = "".join(f"_{roles.letters[name]}" for name in by)
    return fresh(set(roles.names), *(stem + letters for stem in ("M" if is_pooled else "N", "n", "count")))


def _cell(law: Law, roles: Roles, unknowns: Collection[str], varying: Collection[str], size: sp.Symbol) -> Excerpt:
    """Parameters that vary within the cell become covariates, and the others lose their indices."""

    def rule(node: Tree) -> str | None:
        if node.data != "entry":
            return None
        name = str(node.children[0])
        return f"{name}[{roles.index}]" if name in varying or sp.Symbol(name) in roles.data else name

    priors = [prior for name, prior in roles.priors.items() if name.name in unknowns]
    return roles.scalar_model([law, *priors], unknowns, rule, size)
