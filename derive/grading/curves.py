"""What L, ell, p(theta | x), I(theta) and the like stand for."""

from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra.nodes import Group, Product
from derive.errors import Span
from derive.grading.nodes import At, Curve, Opaque, Rate, add, negative, over, power
from derive.model.distributions import named
from derive.model.families import BY_NAME
from derive.model.model import base_of

if TYPE_CHECKING:
    from derive.scalar_derivation import ScalarDerivation

Meanings = dict[sp.Basic, Any]


def label(name: str) -> sp.Symbol:
    return sp.Symbol(f"{name}()")


def as_product(logarithm: sp.Expr) -> sp.Expr:
    return power(sp.E, logarithm)


def readings(derivation: "ScalarDerivation") -> dict[sp.Symbol, list[sp.Expr]]:
    """For each customary name, what students use it for, the most usual first."""
    objective, model = derivation.objective, derivation.model
    logs = list(dict.fromkeys([objective.log_likelihood, objective.problem.objective]))
    products = [as_product(each) for each in logs]
    laws = {base_of(law.variable): (law, law.whole or law) for law in model.observations}
    densities = {
        base: [as_product(sp.log(each.density, evaluate=False)) for each in pair] for base, pair in laws.items()
    }
    singly = [density for pair in densities.values() for density in pair]
    table = {
        "L": [*products, *logs],
        "ell": [*logs, *products],
        "NLL": [negative(each) for each in logs],
        "posterior": products[-1:],
        "prior": [as_product(objective.log_prior)],
        "observed": [products[0], *singly],
        "score": [Rate(each, unknown) for each in logs[::-1] for unknown in model.sought],
        "one": [*singly, *objective.log_densities],  # L or ell of a single observation
        **{f"density of {base}": pair for base, pair in densities.items()},
    }
    return {label(name): options for name, options in table.items()}


def is_product(expr: sp.Basic, meanings: Meanings) -> bool:
    """Whether it is a likelihood or a density, which may lose constant factors, and not a logarithm."""
    if isinstance(expr, Curve):
        return isinstance(meanings.get(expr.args[0]), sp.exp)
    if isinstance(expr, (At, Product, Group, sp.Pow)):
        return is_product(expr.args[0], meanings)
    return isinstance(expr, sp.exp) or (expr.is_Mul and any(is_product(factor, meanings) for factor in expr.args))


def is_family(expr: sp.Expr) -> bool:
    return isinstance(expr, Opaque) and expr.name.lower() in BY_NAME


def density_of(law: Opaque, unknown: sp.Symbol, last: int = 1) -> sp.Expr | None:
    """Arguments are in the order of the model language. The last is raised to the power `last`."""
    family, arguments = BY_NAME[law.name.lower()], law.args[1:]
    if len(arguments) != len(family.arguments):
        return None
    places = {name: sp.Symbol(f"argument {name}") for name in family.arguments}
    pairs = zip(places.values(), (*arguments[:-1], power(arguments[-1], sp.Integer(last))), strict=True)
    return At(named(family, unknown, places, Span("", 0, 0)).density, *(part for pair in pairs for part in pair))


def remark(name: str, *arguments: sp.Expr) -> Opaque:
    return Opaque(sp.Symbol(name), *arguments)


def in_working_symbols(derivation: "ScalarDerivation", expr: sp.Expr) -> sp.Expr:
    """The derivation's public results hold sigma, and the samples sigma^2."""
    return At(expr, *(part for square, root in derivation.model.squares.items() for part in (root, sp.sqrt(square))))


def information_in(derivation: "ScalarDerivation", of_squares: bool) -> list[list[sp.Expr]]:
    """The Fisher information on the user's symbols, or on the squares that the derivation works in."""
    model, found = derivation.model, derivation.fisher_information
    rows = [] if found is None else found.tolist() if len(model.sought) > 1 else [[found]]
    jacobians = [model.jacobian(unknown) if of_squares else sp.S.One for unknown in model.sought]
    return [
        [in_working_symbols(derivation, over(entry, left * right)) for entry, right in zip(row, jacobians, strict=True)]
        for row, left in zip(rows, jacobians, strict=False)
    ]


def settled_remarks(derivation: "ScalarDerivation") -> Meanings:
    """The information, and the moments of the estimates, where the derivation has them."""
    model = derivation.model
    meanings: Meanings = {}
    size = next(iter(model.sizes.values()), sp.S.One)
    for of_squares in (False, True):
        for at, row in enumerate(information_in(derivation, of_squares)):
            unknown = model.sought[at]
            form = sp.sqrt(unknown) if unknown in model.squares and not of_squares else unknown
            meanings |= {remark("I", form): row[at], remark("I_1", form): over(row[at], size)}
    biases, variances = derivation.bias or {}, derivation.variance or {}
    for unknown, hat in derivation.solution.hats.items():
        if unknown.name in biases:
            bias = in_working_symbols(derivation, biases[unknown.name])
            meanings |= {
                remark("bias", hat): bias,
                remark("bias", unknown): bias,
                remark("E", hat): add([unknown, bias]),
            }
        if unknown.name in variances:
            meanings[remark("Var", hat)] = in_working_symbols(derivation, variances[unknown.name])
    return meanings
