"""Taking expressions apart and putting them together without SymPy's slow or unsound rewriting."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cmp_to_key
from itertools import chain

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

MAX_WORKED_POWER = 20
Symbols = Collection[sp.Symbol]
ONE, ZERO = sp.S.One, sp.S.Zero
_CANONICAL = cmp_to_key(sp.Basic.compare)


def depends(expr: sp.Basic, symbols: Symbols) -> bool:
    return not symbols_in(expr).isdisjoint(symbols)


def terms(expr: sp.Expr) -> tuple[sp.Expr, ...]:
    return expr.args if expr.is_Add else (expr,)


def terms_in(expr: sp.Expr, symbols: Symbols) -> sp.Expr:
    """The sum of the terms that hold one of the symbols."""
    return sp.Add(*(term for term in terms(expr) if depends(term, symbols)))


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


def find_outside_sums(expr: sp.Basic, kind: type) -> Iterator[sp.Expr]:
    """Those that do not stand under a binder, whose index they could not be taken away from."""
    if isinstance(expr, kind):
        yield expr
    for arg in () if isinstance(expr, Binder) else expr.args:
        yield from find_outside_sums(arg, kind)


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
    is_open = not exponent.is_Number or (exponent.is_Integer and exponent.p not in (0, 1) and bool(symbols_in(base)))
    is_plain = is_open and (base.is_Symbol or base.is_Add or isinstance(base, (Entry, Group)))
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


def with_sign_outside(expr: sp.Expr) -> sp.Expr:
    """-a - 1 -> -(a + 1), and 1 - x as it is."""
    return -bracketed(-expr) if all(map(is_negated, terms(expr))) else bracketed(expr)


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


@sp.cacheit
def slack(condition: Relational) -> sp.Expr:
    """a < b -> b - a: what an inequality says is positive."""
    return condition.gts - condition.lts


def is_strict(condition: Relational) -> bool:
    return isinstance(condition, (sp.Gt, sp.Lt))


def is_inequality(condition: sp.Basic) -> bool:
    return isinstance(condition, (sp.Gt, sp.Lt, sp.Ge, sp.Le))
