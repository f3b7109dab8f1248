"""A law with `dot` in it: the linear predictor, and the scalar model that is left when it is called eta."""

from dataclasses import replace

import sympy as sp
from lark import Tree

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.signs import Facts
from derive.algebra.terms import depends, find, split, substitute, terms
from derive.errors import ModelError, UnsupportedError
from derive.model.build import read_model
from derive.model.distributions import Distribution
from derive.model.model import Model, fresh
from derive.model.vector.excerpt import Excerpt
from derive.model.vector.families import normal_prior
from derive.model.vector.parts import NormalPrior, Regression, Term
from derive.model.vector.roles import Roles, bare
from derive.model.vector.statements import Dot, Law, Softmax

EXAMPLE = "as in b + dot(w, x[i])"


def regression(law: Law, roles: Roles) -> Regression:
    if law.indices != (roles.index,):
        raise UnsupportedError("a regression has one response an observation", law.span, "write y[i] on the left")
    eta = fresh(roles.names, "eta", "z")
    if law.scalar is None or find(law.formulas, Softmax):
        return _softmax(law, roles, eta)
    predictor, edits = _find_predictor(law, roles)
    part = _part(law, roles, eta, predictor, ())
    coefficients = {sp.Symbol(term.name) for term in part.terms}
    others = [name.name for name in roles.sought if name in law.symbols - coefficients]
    laws = [law, *(prior for name, prior in roles.priors.items() if name.name in others)]

    def scalar(name: str, unknowns: list[str]) -> Excerpt:
        return roles.scalar_model(laws, unknowns, lambda node: edits.get(id(node), "").format(name), roles.size)

    if any(entry.indices != (roles.index,) for entry in find(sp.Tuple(*_outside(laws, edits, roles)), Entry)):
        raise UnsupportedError("outside the linear predictor, only data may have an index", law.span, EXAMPLE)
    model = scalar(eta.name, [eta.name, *others]).read(read_model)
    if eta not in model.sought or coefficients & set(model.known):
        raise UnsupportedError("the coefficients must enter through one linear predictor", law.span, EXAMPLE)
    if any(depends(each, model.sought) for each in model.observations[0].support):
        raise UnsupportedError("the support of a regression cannot depend on its unknowns", law.span)
    for name, kind, rank in [*((e.base, "numbers", 1) for e in model.data), *((k, "known", 0) for k in model.known)]:
        roles.takes(name, kind, rank)
    given_eta = scalar(f"{eta}[{roles.index}]", others) if others else None
    return replace(part, scalar=model, given_eta=given_eta, domain=_domain(model, eta))


def _domain(model: Model, eta: sp.Symbol) -> tuple[sp.Basic, ...]:
    """A condition such as 0 <= 1 - exp(-exp(eta)) is proved for every eta, and would only trip on rounding."""
    facts = Facts(each for each in model.conditions if not depends(each, [eta]))
    conditions = (each for each in model.conditions if depends(each, model.sought))
    return tuple(each for each in conditions if not depends(each, [eta]) or not facts.holds(each))


def _outside(laws: list[Law], edits: dict[int, str], roles: Roles) -> list[sp.Expr]:
    """The entries that the scalar model still holds."""
    text = roles.text
    inside = {id(each) for node in text.nodes(laws[0].right) if id(node) in edits for each in text.nodes(node)}
    nodes = (node for law in laws for side in (law.left, law.right) for node in text.nodes(side))
    return [text.reader.value(node) for node in nodes if node.data == "entry" and id(node) not in inside]


def _find_predictor(law: Law, roles: Roles) -> tuple[sp.Expr, dict[int, str]]:
    """The sum around `dot`, and for each of its nodes the text that replaces it: {} for the predictor, or 0."""
    text, found, edits = roles.text, set(), dict[int, str]()
    reader = text.reader.where(**{law.name.name: law.variable})
    for node in text.nodes(law.right):
        summands = _summands(node, 1, roles)
        dots = [
            (sign, tree) for sign, tree in summands if tree.data == "call" and str(tree.children[0]).lower() == "dot"
        ]
        if not dots or id(dots[0][1]) in edits:
            continue
        lead, first = dots[0]
        values = {id(tree): sign * lead * reader.value(tree) for sign, tree in summands}
        linear = {key: value for key, value in values.items() if _is_linear(value, law, roles)}
        edits |= {key: "{}" if key == id(first) else "0" for key in linear}
        found.add(sp.Add(*linear.values()))
    if len(found) != 1:
        raise UnsupportedError("a distribution may use only one linear predictor", law.span)
    return found.pop(), edits


def _summands(tree: Tree, sign: int, roles: Roles) -> list[tuple[int, Tree]]:
    tree = roles.text.resolved(tree)
    if tree.data == "negative":
        return _summands(tree.children[1], -sign, roles)
    if tree.data != "sum":
        return [(sign, tree)]
    signs = [sign, *(-sign if each == "-" else sign for each in tree.children[1::2])]
    return [pair for each, term in zip(signs, tree.children[::2], strict=True) for pair in _summands(term, each, roles)]


def _is_linear(summand: sp.Expr, law: Law, roles: Roles) -> bool:
    column, coefficient = split(summand, roles.sought)
    is_plain = coefficient == 1 or coefficient.is_Symbol or (column == 1 and isinstance(coefficient, Entry))
    return bool(find(summand, Dot)) or (is_plain and not depends(summand, [law.name]))


def _softmax(law: Law, roles: Roles, eta: sp.Symbol) -> Regression:
    chances = law.arguments.get("p")
    if law.family != "Categorical" or not isinstance(chances, Softmax) or not find(chances, Dot):
        hint = "write a scalar family, or Categorical(softmax(b + dot(W, x[i])))"
        raise UnsupportedError("this family cannot have a linear predictor here", law.span, hint)
    roles.takes(law.name, "labels", 1)
    rows = [entry for entry in find(chances, Entry) if entry.base in roles.sought and entry.indices[0].is_Symbol]
    predictor = substitute(chances.args[0], {entry: entry.base for entry in rows})
    part = _part(law, roles, eta, predictor, ("class",))
    if (
        part.offset != 0
        or any(term.kind == "groups" for term in part.terms)
        or law.symbols & roles.priors.keys() - {sp.Symbol(term.name) for term in part.terms}
    ):
        raise UnsupportedError("a softmax takes an intercept and covariates only", law.span, EXAMPLE)
    return part


def _part(law: Law, roles: Roles, eta: sp.Symbol, predictor: sp.Expr, axes: tuple[str, ...]) -> Regression:
    moving = [each for each in terms(predictor) if depends(each, roles.sought) or find(each, Dot)]
    found = sorted(
        (_term(each, law, roles) for each in moving),
        key=lambda term: (term.source != 1, roles.text.places[sp.Symbol(term.name)].start),
    )
    if len({term.name for term in found}) < len(found):
        raise UnsupportedError("each coefficient may stand in only one term of the predictor", law.span)
    names = [sp.Symbol(term.name) for term in found]
    priors = {name.name: _prior(roles.priors[name], roles, axes) for name in names if name in roles.priors}
    bounds = [substitute(bare(each), roles.text.fixed) for each, _ in roles.text.constraints if depends(each, names)]
    for name in symbols_in(sp.Tuple(*bounds)) - set(names):
        roles.known_formula(name, law, 0)
    offset = _column(predictor - sp.Add(*moving), law, roles)
    return Regression(law.name.name, eta, tuple(found), offset, priors, tuple(bounds), law.span)


def _term(summand: sp.Expr, law: Law, roles: Roles) -> Term:
    if isinstance(summand, Dot):
        weights, row = sorted(summand.args, key=lambda arg: isinstance(arg, Entry) and roles.index in arg.indices)
        if not isinstance(row, Entry) or row.indices != (roles.index,) or row.base == law.name:
            raise ModelError("dot multiplies a vector of unknowns by a row of data", law.span, EXAMPLE)
        if weights not in roles.sought:
            raise UnsupportedError("dot needs one plain unknown vector for all observations", law.span, EXAMPLE)
        roles.takes(row.base, "numbers", 2)
        return Term(weights.name, "matrix", row.base)
    column, coefficient = split(summand, roles.sought)
    if coefficient.is_Symbol and not find(column, Dot):
        return Term(coefficient.name, "column", _column(column, law, roles))
    if column == 1 and isinstance(coefficient, Entry) and len(coefficient.indices) == 1:
        return Term(coefficient.base.name, "groups", sp.Symbol(roles.indexed(coefficient, law, "a[g[i]]").by[0]))
    raise UnsupportedError("the predictor must be a sum of plain terms", law.span, EXAMPLE)


def _column(formula: sp.Expr, law: Law, roles: Roles) -> sp.Expr:
    for entry in find(formula, Entry):
        if entry.indices != (roles.index,):
            raise UnsupportedError(f"'{entry.base}' must be a covariate here", law.span, f"write {entry.base}[i]")
        roles.takes(entry.base, "numbers", 1)
    plain = substitute(bare(formula), roles.text.fixed)
    for name in symbols_in(plain) - roles.data:
        roles.known_formula(name, law, 0)
    return plain


def _prior(prior: Law, roles: Roles, axes: tuple[str, ...]) -> Distribution | NormalPrior:
    """On each coefficient, in bare names. An argument with the prior's index is a known vector."""
    law = prior.scalar
    if law is None and not axes:
        return normal_prior(prior, roles)
    if law is None or law.discrete or law.flags or prior.variable.is_Pow:
        raise UnsupportedError("each coefficient needs a continuous scalar prior", prior.span, "as in w[j] ~ N(0, 1)")
    vectors = {entry.base for entry in find(prior.formulas, Entry)} - {prior.name}
    if vectors and axes:
        raise UnsupportedError("this prior's arguments cannot have indices", prior.span)
    for name in sorted(prior.symbols - roles.indices, key=str):
        roles.known_formula(name, prior, *((1,) if name in vectors else (0,)))
    plain = law.mapped(lambda formula: substitute(bare(formula), roles.text.fixed))
    if depends(plain.density, roles.indices):
        raise UnsupportedError("a prior cannot use its index as a number", prior.span, "use a known vector: tau[j]")
    return plain
