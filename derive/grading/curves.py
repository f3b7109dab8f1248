"""What L, ell, p(theta | x), I(theta) and the like stand for."""

from typing import TYPE_CHECKING, Any

import sympy as sp

from derive.algebra.nodes import Group, Product
from derive.grading.nodes import At, Curve, Opaque, Rate, add, negative, over, power, times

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
    laws = {law.variable.base: (law, law.whole or law) for law in model.observations if not law.variable.is_Symbol}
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


def remark(name: str, *arguments: sp.Expr) -> Opaque:
    return Opaque(sp.Symbol(name), *arguments)


def settled_remarks(derivation: "ScalarDerivation") -> Meanings:
    """The information, and the moments of the estimates, where the derivation has them."""
    model, found = derivation.model, derivation.consequences
    meanings: Meanings = {}
    size = next(iter(model.sizes.values()), sp.S.One)
    for at, row in enumerate(found.information or ()):
        unknown = model.sought[at]
        forms = {unknown: row[at]}
        forms |= {sp.sqrt(unknown): times(sp.Integer(4), unknown, row[at])} if unknown in model.squares else {}
        for form, information in forms.items():
            meanings |= {remark("I", form): information, remark("I_1", form): over(information, size)}
    variances = dict(found.moments.variances())
    for unknown, hat in derivation.solution.hats.items():
        if (bias := found.moments.biases.get(unknown)) is not None:
            meanings |= {
                remark("bias", hat): bias,
                remark("bias", unknown): bias,
                remark("E", hat): add([unknown, bias]),
            }
        if unknown in variances:
            meanings[remark("Var", hat)] = variances[unknown]
    return meanings
