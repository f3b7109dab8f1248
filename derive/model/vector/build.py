"""Text to `VectorModel`: each observed name becomes one part, of the kind that its law calls for."""

from collections.abc import Callable

import sympy as sp

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import depends, find, substitute
from derive.errors import ModelError, UnsupportedError
from derive.model.vector.families import counts, gaussian, proportions
from derive.model.vector.groups import grouped
from derive.model.vector.parts import Grouped, Part, Regression, VectorModel
from derive.model.vector.predictor import regression
from derive.model.vector.roles import Roles, bare
from derive.model.vector.statements import Dot, Law, Softmax, VectorStatements

MAX_PARTS = 40
READERS: dict[str, Callable[[Law, Roles], Part]] = {
    "Categorical": counts,
    "Multinomial": counts,
    "Dirichlet": proportions,
    "MultivariateNormal": gaussian,
}


def read_vector_model(text: str, use_priors: bool | None) -> VectorModel:
    """With `use_priors` None, they are used if there are any."""
    statements = VectorStatements(text)
    roles = Roles(statements, use_priors)
    if len(roles.observations) > MAX_PARTS:
        span = roles.observations[MAX_PARTS].span
        raise UnsupportedError(f"a model has at most {MAX_PARTS} observed names", span, "gather them in x[i, j]")
    laws = [law for law in roles.observations if not _is_only_a_covariate(law, roles)]
    parts = tuple(_part(law, roles) for law in laws)
    for law, part in zip(laws, parts, strict=True):
        _check_settings(law, part, roles)
    return VectorModel(
        text,
        parts,
        roles.inputs,
        tuple(name.name for name in roles.sought),
        roles.index,
        roles.column,
        roles.letters,
        {**statements.sizes, roles.index: roles.size},
        frozenset(roles.names),
        bool(roles.priors),
        roles.ignored,
        statements.fixed,
        {name.name: _report(name, value, roles) for name, value in statements.reports.items()},
    )


def _is_only_a_covariate(law: Law, roles: Roles) -> bool:
    """A law without unknowns is a constant factor, unless it is that of a class, which prediction needs."""
    is_class = any(Entry(law.name, roles.index) in entry.indices for entry in roles.entries)
    return not depends(law.formulas, roles.sought) and law.name in roles.used and not is_class


def _part(law: Law, roles: Roles) -> Part:
    if find(law.formulas, (Dot, Softmax)):
        return regression(law, roles)
    return READERS.get(law.family, grouped)(law, roles)


def _check_settings(law: Law, part: Part, roles: Roles) -> None:
    """No bound that the user wrote may go unused."""
    own = law.symbols & set(roles.sought)
    coefficients = {sp.Symbol(term.name) for term in part.terms} if isinstance(part, Regression) else set()
    for word, tree in roles.text.settings:
        names = roles.names_in(tree) & set(roles.sought)
        if not names & own:
            continue
        indices = [index for node in tree.find_data("entry") for index in node.children[1:]]
        is_general = all(index.data != "number" for index in indices) and names <= own
        is_mixed = len({str(node.children[1:]) for node in tree.find_data("entry")}) > 1
        is_bound = tree.data == "constraint" and (len(names) == 1 or not names & coefficients)
        is_allowed = isinstance(part, Grouped) or (isinstance(part, Regression) and part.scalar and is_bound)
        if not is_general or is_mixed or not is_allowed:
            hint = "a bound may apply to every entry of one coefficient, or of a scalar family's parameter"
            raise roles.text.unsupported(f"this {word}restriction is not supported", tree, hint)


def _report(name: sp.Symbol, value: sp.Expr, roles: Roles) -> sp.Expr:
    place = roles.text.places[name]
    if name in roles.used | roles.data:
        raise ModelError(f"'{name}' is already in use", place, "give the report a name of its own")
    plain = substitute(bare(value), roles.text.fixed)
    picks = len({entry.indices for entry in find(value, Entry)}) > 1 or any(
        not index.is_Symbol for entry in find(value, Entry) for index in entry.indices
    )
    if picks or find(value, (Dot, Softmax)) or len(symbols_in(plain) & {*roles.sought}) != 1:
        hint = "such as: report odds = exp(w[j])"
        raise UnsupportedError("here a report is a function of one unknown, applied to each entry", place, hint)
    for other in symbols_in(plain) - {*roles.sought}:
        roles.known_formula(other, roles.observations[0], 0)
    return plain
