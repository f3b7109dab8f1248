"""A distribution that a student names, as in Beta(a + k, b + n - k)."""

import sympy as sp

from derive.errors import Span
from derive.grading.nodes import Opaque, Substitution, power
from derive.model.distributions import named
from derive.model.families import BY_NAME


def is_family(expr: sp.Expr) -> bool:
    return type(expr) is Opaque and expr.name.lower() in BY_NAME


def density_of(law: Opaque, unknown: sp.Symbol, last: int = 1) -> sp.Expr | None:
    """Arguments are in the order of the model language. The last is raised to the power `last`."""
    family, arguments = BY_NAME[law.name.lower()], law.args[1:]
    if len(arguments) != len(family.arguments):
        return None
    places = {name: sp.Symbol(f"argument {name}") for name in family.arguments}
    pairs = zip(places.values(), (*arguments[:-1], power(arguments[-1], sp.Integer(last))), strict=True)
    return Substitution(
        named(family, unknown, places, Span("", 0, 0)).density, *(part for pair in pairs for part in pair)
    )
