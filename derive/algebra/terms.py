"""Taking expressions apart and putting them together without SymPy's slow or unsound rewriting."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cmp_to_key
from itertools import chain, product

import sympy as sp
from sympy.core.relational import Relational
from sympy.functions.elementary.piecewise import ExprCondPair

from derive.algebra.nodes import (
    All,
    Binder,
    Either,
    Entry,
    Group,
    Indicator,
    Reduction,
    all_of,
    any_of,
    cases,
    symbols_in,
)
from derive.errors import UnsupportedError

MAX_TERMS, MAX_WORKED_POWER = 2000, 20
Symbols = Collection[sp.Symbol]
ONE, ZERO = sp.S.One, sp.S.Zero
_CANONICAL = cmp_to_key(sp.Basic.compare)


def depends(expr: sp.Basic, symbols: Symbols) -> bool:
    return not symbols_in(expr).isdisjoint(symbols)


def terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return expr.args if expr.is_Add else (expr,)


def factors(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return expr.args if expr.is_Mul else (expr,)


def base_and_exponent(expr: sp.Expr) -> tuple[sp.Expr, sp.Expr]:
    return expr.args if expr.is_Pow else (expr, ONE)


def walk(expr: sp.Basic) -> Iterator[sp.Basic]:
    yield expr
    for arg in expr.args:
        yield from walk(arg)


@sp.cacheit
def _distinct_nodes(expr: sp.Basic) -> tuple[sp.Basic, ...]:
    return tuple(dict.fromkeys(chain([expr], *map(_distinct_nodes, expr.args))))


def find(expr: sp.Basic, kind: type | tuple[type, ...], symbols: Symbols | None = None) -> list[sp.Expr]:
    """The nodes of a kind, outermost first; with `symbols`, those that depend on them."""
    nodes = [node for node in _distinct_nodes(expr) if isinstance(node, kind)]
    return nodes if symbols is None else [node for node in nodes if depends(node, symbols)]


@sp.cacheit
def size(expr: sp.Basic) -> int:
    """How much there is to read: the symbols, and the numbers that are not mere signs."""
    if isinstance(expr, Entry) or not expr.args:
        return int(expr is not sp.S.NegativeOne)
    return 1 + size(expr.body) if isinstance(expr, Reduction) else sum(map(size, expr.args))


def shortest(*forms: sp.Expr) -> sp.Expr:
    return min(forms, key=size)


def power(base: sp.Expr, exponent: sp.Expr) -> sp.Expr:
    """SymPy would turn (1/50)**t into 50**-t, and work out 0.001**1000."""
    if exponent.is_Rational:
        is_kept = base.as_coeff_Mul()[0] not in (0, 1, -1) and (abs(exponent.p) > MAX_WORKED_POWER or exponent.q > 4)
    else:
        is_kept = base.is_Rational and base.q > 1
    base = Group(base) if is_kept else base
    is_plain = not exponent.is_Number and (base.is_Symbol or base.is_Add or isinstance(base, (Entry, Group)))
    return sp.Pow(base, exponent, evaluate=not is_plain)


@sp.cacheit
def multiply(*parts: sp.Expr) -> sp.Expr:
    """The same as `sp.Mul`. Where nothing can combine it only sorts, and spares SymPy's queries on each exponent."""
    flat = [factor for part in parts for factor in factors(part) if factor is not ONE]
    numbers, others = [each for each in flat if each.is_Rational], [each for each in flat if not each.is_Rational]
    bases = {sp.E if isinstance(each, sp.exp) else base_and_exponent(each)[0] for each in others}
    is_plain = all(
        base is sp.E or not (base.is_Number or base.is_Mul or base.is_Pow or base is sp.zoo) for base in bases
    )
    if not is_plain or len(bases) < max(len(others), 2) or len(numbers) > 1 or ZERO in numbers:
        return sp.Mul(*parts)
    return sp.Mul(*numbers, *sorted(others, key=_CANONICAL), evaluate=False)


def rebuild(expr: sp.Basic, args: list[sp.Basic]) -> sp.Basic:
    """The same node with other arguments. Functions are evaluated at plain numbers only."""
    if all(new is old for new, old in zip(args, expr.args, strict=True)):
        return expr
    if isinstance(expr, Group):
        return Group(args[0]) if args[0].is_Add or args[0].is_Mul else args[0]
    if isinstance(expr, sp.Piecewise):
        live = [pair.args for pair in args if pair.cond != sp.false]
        return live[0][0] if live and live[0][1] == sp.true else cases(*live)
    if expr.is_Pow or expr.is_Mul:
        return power(*args) if expr.is_Pow else multiply(*args)
    if isinstance(expr, ExprCondPair):
        return sp.Basic.__new__(ExprCondPair, *args)
    if isinstance(expr, Indicator) and args[0] in (sp.true, sp.false):
        return ONE if args[0] else ZERO
    if isinstance(expr, (All, Either)):
        neutral, join = (sp.true, all_of) if isinstance(expr, All) else (sp.false, any_of)
        return ~neutral if ~neutral in args else join(*(arg for arg in args if arg != neutral))
    if isinstance(expr, (sp.Max, sp.Min, Relational)):
        return expr.func(*args, evaluate=all(arg.is_Number and arg is not sp.nan for arg in args))
    if isinstance(expr, sp.Function):
        return expr.func(*args, evaluate=all(arg.is_Number and not 20 < abs(arg) < sp.oo for arg in args))
    return expr.func(*args)


def rewrite(expr: sp.Basic, rule: Callable[[sp.Basic], sp.Basic]) -> sp.Basic:
    """Apply a rule to every node, innermost first."""
    return rule(rebuild(expr, [rewrite(arg, rule) for arg in expr.args]))


def substitute(expr: sp.Basic, values: Mapping[sp.Basic, sp.Basic]) -> sp.Basic:
    """Replace whole nodes, all at once. A sum's own index is left alone."""
    if expr in values:
        return values[expr]
    if isinstance(expr, Binder) and expr.index in values:
        inner = {old: new for old, new in values.items() if old != expr.index}
        limits = [substitute(limit, values) for limit in expr.args[2:]]
        return rebuild(expr, [substitute(expr.body, inner), expr.index, *limits])
    return rebuild(expr, [substitute(arg, values) for arg in expr.args]) if expr.args else expr


@sp.cacheit
def ungroup(expr: sp.Basic) -> sp.Basic:
    """Open the brackets, except those under a sum, which is known by its exact form."""
    if isinstance(expr, Group):
        return ungroup(expr.args[0])
    return expr if isinstance(expr, Binder) else rebuild(expr, [ungroup(arg) for arg in expr.args])


def bracketed(expr: sp.Expr) -> sp.Expr:
    return Group(expr) if expr.is_Add else expr


def bare(expr: sp.Expr) -> sp.Expr:
    return expr.args[0] if isinstance(expr, Group) else expr


def is_negated(term: sp.Expr) -> bool:
    number = term.args[0] if term.is_Mul else term
    return number.p < 0 if number.is_Rational else bool(number.is_Number and number.is_extended_negative)


@sp.cacheit
def group(expr: sp.Expr) -> sp.Expr:
    """-2*a - 2*b -> -2*(a + b), as one factor. Of a - b and b - a, always the same one is kept."""
    if not expr.is_Add:
        return expr
    content, rest = expr.primitive()
    if is_negated(min(terms(rest), key=_leads)):
        content, rest = -content, -rest
    return content * Group(rest)


def _leads(term: sp.Expr) -> tuple:
    """Bare data lead a difference, as in x[i] - mu; numbers lead none."""
    rest = term.as_coeff_Mul()[1]
    is_summed = bool(find(rest, Reduction))
    has_data = bool(find(rest, Entry))
    return rest.is_number, not has_data, is_summed, size(rest), is_negated(term) and not has_data, rest.sort_key()


def without(term: sp.Expr, *unwanted: sp.Expr) -> sp.Expr:
    """A product with some of its factors left out."""
    return multiply(*(factor for factor in factors(term) if factor not in unwanted))


def split(term: sp.Expr, symbols: Symbols) -> tuple[sp.Expr, sp.Expr]:
    """A product as (its factors without the symbols, its factors with them)."""
    bound = [factor for factor in factors(term) if depends(factor, symbols)]
    if len(bound) in (0, len(factors(term))):
        return (ONE, term) if bound else (term, ONE)
    return without(term, *bound), multiply(*bound)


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
            raise UnsupportedError(f"a formula in this model multiplies out to more than {MAX_TERMS} terms")
        pairs = [(multiply(a, b), multiply(u, v)) for (a, u), (b, v) in product(pairs, options)]
    # A product of monomials can shed a constant, as in sqrt(2*t)**2.
    return [(coefficient * free, bound) for coefficient, part in pairs for free, bound in [split(part, symbols)]]


@sp.cacheit
def expand(expr: sp.Expr) -> sp.Expr:
    """Multiply out every product, but leave the insides of functions and sums alone."""
    parts = collect(ungroup(expr), symbols_in(expr))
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
    return sp.Add(*constants, *(_joined(coefficients) * part for part, coefficients in parts.items()))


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


def monomial(product: sp.Expr) -> sp.Expr:
    """t*t**(-k - 1) -> t**-k"""
    return product if product.is_Atom else sp.Mul(*(base ** ungroup(order) for base, order in powers(product).items()))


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
            shared *= base ** (min(exponents, key=abs) if exponent.is_Number else exponent)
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


@sp.cacheit
def slack(condition: Relational) -> sp.Expr:
    """a < b -> b - a: what an inequality says is positive."""
    return condition.gts - condition.lts


def is_strict(condition: Relational) -> bool:
    return isinstance(condition, (sp.Gt, sp.Lt))


def is_inequality(condition: sp.Basic) -> bool:
    return isinstance(condition, (sp.Gt, sp.Lt, sp.Ge, sp.Le))
