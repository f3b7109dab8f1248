"""Cancelling and factoring in a polynomial ring, many times faster than `simplify`, and bounded."""

from functools import cache

import sympy as sp
from sympy.polys.fields import FracElement, FracField
from sympy.polys.rings import PolyElement

from derive.algebra.collecting import TooManyTerms
from derive.algebra.nodes import Group
from derive.algebra.signs import Facts
from derive.algebra.terms import base_and_exponent, factors, group, is_negated, size, terms

MAX_SIZE, MAX_POWER, MAX_TERMS_TO_FACTOR = 150, 12, 24
MAX_TERMS = 120


def factored(expr: sp.Expr, facts: Facts, longest: int = MAX_SIZE) -> sp.Expr:
    """1/t + 1/(1 - t) -> 1/(t*(1 - t)), each factor turned so that it is positive where that is known."""
    atoms = list(dict.fromkeys(_atoms(expr)))
    if size(expr) > longest or not atoms or expr.has(sp.oo, -sp.oo, sp.zoo, sp.nan):
        return expr
    field = _field(len(atoms))
    try:
        top, bottom = _fraction(expr, dict(zip(atoms, field.ring.gens, strict=True)), field)
        reduced: FracElement = field.new(top, bottom)
    except TooManyTerms:
        return expr
    except ZeroDivisionError:
        return sp.nan
    return _without_minus(_product(reduced.numer, atoms, facts) / _product(reduced.denom, atoms, facts), facts)


def _without_minus(product: sp.Expr, facts: Facts) -> sp.Expr:
    """-a/(c - b) -> a/(b - c), where the sign of the bracket is not known."""
    for base, power in map(base_and_exponent, factors(product) if is_negated(product) else ()):
        if isinstance(base, Group) and power in (1, -1) and not facts.direction(base):
            return -product / base**power * Group(-base.args[0]) ** power
    return product


@cache
def _field(count: int) -> FracField:
    return FracField(f"g:{count}", sp.ZZ)


def _is_arithmetic(expr: sp.Expr) -> bool:
    exponent = base_and_exponent(expr)[1]
    whole_power = expr.is_Pow and exponent.is_Integer and abs(exponent) <= MAX_POWER
    return expr.is_Add or expr.is_Mul or isinstance(expr, Group) or bool(whole_power)


def _atoms(expr: sp.Expr) -> list[sp.Expr]:
    if _is_arithmetic(expr):
        return [atom for arg in expr.args for atom in _atoms(arg)]
    return [] if expr.is_Rational else [expr]


def _fraction(expr: sp.Expr, atoms: dict, field: FracField) -> tuple[PolyElement, PolyElement]:
    """Numerator and denominator. They are cancelled once, at the end, because each gcd is costly."""
    ring = field.ring
    if not _is_arithmetic(expr):
        return (ring(expr.p), ring(expr.q)) if expr.is_Rational else (atoms[expr], ring.one)
    top, bottom = _fraction(expr.args[0], atoms, field)
    if expr.is_Pow:
        power = int(expr.exp)
        return (top**power, bottom**power) if power > 0 else (bottom**-power, top**-power)
    for above, below in (_fraction(arg, atoms, field) for arg in expr.args[1:]):
        if expr.is_Mul:
            top, bottom = top * above, bottom * below
        else:
            _, mine, theirs = bottom.cofactors(below)
            top, bottom = top * theirs + above * mine, bottom * theirs
        if len(top) + len(bottom) > MAX_TERMS:
            raise TooManyTerms("this fraction is too long to cancel")
    if not bottom:
        raise ZeroDivisionError
    return top, bottom


def _product(polynomial: PolyElement, atoms: list[sp.Expr], facts: Facts) -> sp.Expr:
    if len(polynomial) <= 1:
        return polynomial.as_expr(*atoms)
    shared = polynomial.ring({tuple(map(min, zip(*polynomial.monoms(), strict=True))): polynomial.content()})
    rest = polynomial.exquo(shared)
    plain = len(rest) > MAX_TERMS_TO_FACTOR or _is_plainly_prime(rest)
    number, parts = (1, [(rest, 1)]) if plain else rest.factor_list()
    turned = (_turned(part.as_expr(*atoms), facts) ** power for part, power in parts)
    return sp.Mul(int(number), shared.as_expr(*atoms), *turned)


def _is_plainly_prime(polynomial: PolyElement) -> bool:
    """With no common monomial, a polynomial is prime if some variable occurs once, to the first power."""
    return any(sum(column) == 1 for column in zip(*polynomial.monoms(), strict=True))


def _turned(factor: sp.Expr, facts: Facts) -> sp.Expr:
    if not factor.is_Add:
        return factor
    direction = 1 if not any(map(is_negated, terms(factor))) else facts.direction(factor)
    return direction * Group(direction * factor) if direction else group(factor)
