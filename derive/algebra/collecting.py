"""Multiplying out, and gathering like terms and common factors, only as far as some symbols need it."""

import math
from itertools import product

import sympy as sp

from derive.algebra.nodes import Entry, Group, Reduction, symbols_in
from derive.algebra.terms import (
    ONE,
    ZERO,
    Symbols,
    base_and_exponent,
    depends,
    factors,
    find,
    group,
    multiply,
    size,
    split,
    terms,
    ungroup,
)
from derive.errors import UnsupportedError

MAX_TERMS = 1000


class TooManyTerms(UnsupportedError):
    """What needed the terms may give way to a route that does not."""


def collect(expr: sp.Expr, symbols: Symbols) -> dict[sp.Expr, sp.Expr]:
    """a*(1 - t) - b*t -> {1: a, t: -a - b}. Multiplies out only what holds the symbols."""
    parts: dict[sp.Expr, list[sp.Expr]] = {}
    for coefficient, monomial in _multiplied_out(expr, symbols):
        parts.setdefault(monomial, []).append(coefficient)
    totals = {monomial: sp.Add(*coefficients) for monomial, coefficients in parts.items()}
    return {monomial: coefficient for monomial, coefficient in totals.items() if coefficient is not ZERO}


def _multiplied_out(expr: sp.Expr, symbols: Symbols) -> list[tuple[sp.Expr, sp.Expr]]:
    if not depends(expr, symbols):
        return [(expr, ONE)]
    if isinstance(expr, Group):
        return _multiplied_out(expr.args[0], symbols)
    if expr.is_Add:
        return [pair for term in expr.args for pair in _multiplied_out(term, symbols)]
    base, exponent = base_and_exponent(expr)
    if expr.is_Mul:
        operands = list(expr.args)
    elif (base.is_Add or isinstance(base, Group)) and exponent.is_Integer and 1 < exponent <= 6:
        operands = [base] * int(exponent)
    else:
        return [(ONE, expr)]
    pairs = [(ONE, ONE)]
    for operand in operands:
        options = [(group(coefficient), part) for part, coefficient in collect(operand, symbols).items()]
        if len(pairs) * len(options) > MAX_TERMS:
            raise TooManyTerms(f"a formula in this model multiplies out to more than {MAX_TERMS} terms")
        pairs = [(multiply(a, b), multiply(u, v)) for (a, u), (b, v) in product(pairs, options)]
    # A product of monomials can shed a constant, as in sqrt(2*t)**2.
    return [(coefficient * free, bound) for coefficient, part in pairs for free, bound in [split(part, symbols)]]


@sp.cacheit
def expand(expr: sp.Expr) -> sp.Expr:
    """Multiply out every product, but leave the insides of functions and sums alone. If that is too long, as it is."""
    try:
        parts = collect(ungroup(expr), symbols_in(expr))
    except TooManyTerms:
        return expr
    return sp.Add(
        *(multiply(term, part) for part, coefficient in parts.items() for term in terms(ungroup(coefficient)))
    )


def distribute(factor: sp.Expr | int, expr: sp.Expr) -> sp.Expr:
    parts = [sp.Integer(factor) if isinstance(factor, int) else factor]
    if isinstance(factor, sp.Add):  # SymPy has spread 2*(1 + t), which must still cancel against 1/(1 + t)
        below = {base_and_exponent(part)[0] for term in terms(expr) for part in factors(term)}
        content, rest = factor.primitive()
        parts = next(([side * content, side * rest] for side in (1, -1) if side * rest in below), parts)
    return sp.Add(*(multiply(*parts, term) for term in terms(expr)))


def tidy(coefficient: sp.Expr) -> sp.Expr:
    """n + (s - n) -> s. Brackets are opened only where something then cancels."""
    if not coefficient.is_Add or size(coefficient) > 60:
        return coefficient
    opened = expand(coefficient)
    return opened if _names(opened) < _names(coefficient) or size(opened) <= 1 else coefficient


def _names(expr: sp.Basic) -> int:
    if isinstance(expr, (Entry, Reduction)) or expr.is_Symbol:
        return 1
    return sum(map(_names, expr.args))


def gather(expr: sp.Expr, symbols: Symbols) -> sp.Expr:
    """a*log(t) + (b - 1)*log(t) -> (a + b - 1)*log(t), with nothing multiplied out."""
    parts: dict[sp.Expr, list[sp.Expr]] = {}
    for term in terms(expr):
        coefficient, part = split(term, symbols)
        parts.setdefault(part, []).append(coefficient)
    constants = parts.pop(ONE, [])
    return sp.Add(*constants, *(multiply(_joined(coefficients), part) for part, coefficients in parts.items()))


def gather_logs(expr: sp.Expr, symbols: Symbols) -> sp.Expr:
    """-log(t) - (k - 1)*log(t) -> -k*log(t), also where k is one of the symbols; and gather the rest."""
    for node in find(expr, sp.log):
        sharing = [term for term in terms(expr) if node in factors(term)]
        if len(sharing) > 1:
            coefficient = sp.Add(*(term / node for term in sharing))
            if (tidied := tidy(coefficient)) != coefficient or not depends(coefficient * node, symbols):
                expr += factored_out(tidied) * node - sp.Add(*sharing)
    return gather(expr, symbols)


def _joined(coefficients: list[sp.Expr]) -> sp.Expr:
    if len(coefficients) == 1 and not coefficients[0].is_Add:
        return coefficients[0]
    return factored_out(tidy(ungroup(sp.Add(*coefficients))))


def powers(term: sp.Expr) -> dict[sp.Expr, sp.Expr]:
    """2*t*exp(-3*x) -> {t: 1, exp(x): -3}"""
    found: dict[sp.Expr, sp.Expr] = {}
    for factor in factors(term.as_coeff_Mul()[1]):
        base, exponent = base_and_exponent(factor)
        if isinstance(factor, sp.exp):
            exponent, rest = factor.args[0].as_coeff_Mul()
            base = sp.exp(rest)
        found[base] = found.get(base, ZERO) + exponent
    return {base: exponent for base, exponent in found.items() if base != 1 and exponent != 0}


def _raised(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """exp(t)**(1/1000) -> exp(t/1000), which does not overflow on the way."""
    return sp.exp(base.args[0] * exponent) if isinstance(base, sp.exp) and exponent.is_Number else base**exponent


def monomial(product: sp.Expr) -> sp.Expr:
    """t*t**(-k - 1) -> t**-k"""
    return (
        product
        if product.is_Atom
        else sp.Mul(*(_raised(base, ungroup(order)) for base, order in powers(product).items()))
    )


@sp.cacheit
def common_factor(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    """a*t/2 + a*t**2/2 -> (a*t/2, 1 + t)"""
    if not expr.is_Add:
        return ONE, expr
    content, rest = expr.primitive()
    first, *others = map(powers, rest.args)
    shared = ONE
    for base, exponent in first.items():
        exponents = [exponent, *(other.get(base, ZERO) for other in others)]
        if all(each == exponent for each in exponents) or all(
            each.is_Number and each * exponent > 0 for each in exponents
        ):
            shared *= _raised(base, min(exponents, key=abs) if exponent.is_Number else exponent)
    return content * shared, distribute(1 / shared, rest)


def factored_out(expr: sp.Expr) -> sp.Expr:
    shared, rest = common_factor(expr)
    return shared * group(rest)


def denominator(expr: sp.Expr) -> sp.Expr:
    """The least common denominator of the terms, as they are written."""
    needed: dict[sp.Expr, sp.Expr] = {}
    for term in terms(expr):
        for base, exponent in map(base_and_exponent, factors(term)):
            if exponent.is_Number and exponent < 0:
                needed[base] = max(needed.get(base, ZERO), -exponent)
    number = math.lcm(*(term.as_coeff_Mul(rational=True)[0].q for term in terms(expr)))
    return sp.Mul(number, *(base**exponent for base, exponent in needed.items()))
