"""Forms of a formula that keep their digits, and their range, in floating point."""

from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.calculus import GAMMAS, SLOPES, log_by_gammas
from derive.algebra.functions import FUNCTIONS, special
from derive.algebra.logs import logarithm
from derive.algebra.nodes import All, Either, Entry, Group, Indicator, Node, Phi, Sigmoid, Total, log
from derive.algebra.signs import Facts
from derive.algebra.terms import (
    ONE,
    ZERO,
    Symbols,
    base_and_exponent,
    depends,
    factors,
    find,
    is_inequality,
    rewrite,
    slack,
    split,
    terms,
    ungroup,
)

ROUNDING = sp.Rational(1, 10**14)


class LogSigmoid(Node):
    pass


class LogPhi(Node):
    pass


class Mills(Node):
    """The derivative of LogPhi."""


class Log1p(Node):
    pass


class Expm1(Node):
    pass


class LogBessel(Node):
    """log I_0"""


class BesselRatio(Node):
    """I_1 / I_0"""


def _mills(z: Any) -> Any:
    return np.sqrt(2 / np.pi) / special("erfcx")(-z / np.sqrt(2))


FUNCTIONS.update({
    LogSigmoid: lambda z: np.minimum(z, 0) - np.log1p(np.exp(-np.abs(z))),
    LogPhi: special("log_ndtr"),
    Mills: _mills,
    Log1p: np.log1p,
    Expm1: np.expm1,
    LogBessel: lambda z: np.log(special("i0e")(z)) + np.abs(z),
    BesselRatio: lambda z: special("i1e")(z) / special("i0e")(z),
})  # fmt: skip
SLOPES.update({
    LogSigmoid: lambda z: Sigmoid(-z),
    LogPhi: Mills,
    Mills: lambda z: -Mills(z) * Group(z + Mills(z)),
    Log1p: lambda z: 1 / (1 + z),
    Expm1: sp.exp,
    LogBessel: BesselRatio,
    BesselRatio: lambda z: 1 - BesselRatio(z) / z - BesselRatio(z) ** 2,
})  # fmt: skip


def stable(expr: sp.Expr) -> sp.Expr:
    """log(1 - sigmoid(z)) -> LogSigmoid(-z), 1 - exp(z) -> -Expm1(z), and the like."""
    return rewrite(expr, _stable)


def _stable(node: sp.Expr) -> sp.Expr:
    if node.is_Add and len(node.args) == 2 and node.args[0] in (1, -1):
        sign, other = node.args[0], -node.args[0] * node.args[1]
        if isinstance(other, (Sigmoid, Phi)):
            return sign * type(other)(-other.args[0])
        if isinstance(other, sp.exp):
            return -sign * Expm1(other.args[0])
    if not isinstance(node, sp.log):
        return node
    inner = ungroup(node.args[0])
    if isinstance(inner, GAMMAS):
        return log_by_gammas(inner)
    if isinstance(inner, (Sigmoid, Phi)):
        return (LogSigmoid if isinstance(inner, Sigmoid) else LogPhi)(inner.args[0])
    if isinstance(inner, sp.besseli) and inner.args[0] == 0:
        return LogBessel(inner.args[1])
    if inner.is_Add and inner.args[0] == 1:
        return -LogSigmoid(-(inner - 1).args[0]) if isinstance(inner - 1, sp.exp) else Log1p(inner - 1)
    return _log_of_mixture(inner) or node


def _log_of_mixture(inner: sp.Expr) -> sp.Expr | None:
    """Terms such as rate**x / x! overflow on the way, so each is put together from logarithms."""
    if not inner.is_Add or not find(inner, GAMMAS):
        return None
    return log(sp.Add(*map(_through_logs, inner.args)))


def _through_logs(term: sp.Expr) -> sp.Expr:
    large = [
        f
        for f in factors(term)
        if isinstance(base_and_exponent(f)[0], (*GAMMAS, sp.exp)) or not base_and_exponent(f)[1].is_Number
    ]
    logs = (logarithm(factor, Facts(), factor.free_symbols) for factor in large)
    return term / sp.Mul(*large) * sp.exp(Group(sp.Add(*logs))) if len(large) > 1 else term


def with_centred_exponents(expr: sp.Expr, unknowns: Symbols) -> sp.Expr:
    """log(sum(exp(b*x[i]))) -> b*c + log(sum(exp(b*(x[i] - c)))), with c the mean, so that large data do not overflow."""

    def rule(node: sp.Expr) -> sp.Expr:
        if isinstance(node, Total) and depends(node, unknowns):
            return _centred(node, unknowns)
        if isinstance(node, sp.log) and (shift := _shift_in(node.args[0])):
            return shift.args[0] + log(ungroup(node.args[0]) / shift)
        if node.is_Pow and not node.exp.is_Integer and (shift := _shift_in(node.base)):
            return sp.exp(shift.args[0] * node.exp) * Group(ungroup(node.base) / shift) ** node.exp
        return node

    return rewrite(expr, rule)


def _shift_in(product: sp.Expr) -> sp.Expr | None:
    parts = factors(ungroup(product))
    return next((part for part in parts if isinstance(part, sp.exp)), None) if find(product, Total) else None


def _centred(node: Total, unknowns: Symbols) -> sp.Expr:
    for factor in factors(node.body):
        is_power = factor.is_Pow and depends(factor.exp, unknowns)
        exponent = factor.exp * log(factor.base) if is_power else factor.args[0] if isinstance(factor, sp.exp) else ZERO
        rate, data = split(exponent, [node.index])
        if depends(rate, unknowns) and not depends(data, unknowns) and data != 1:
            centre = node.over(data) / node.size
            return sp.exp(rate * centre) * node.over(node.body / factor * sp.exp(rate * Group(data - centre)))
    return node


def softened(expr: sp.Expr, unknowns: Symbols, softness: sp.Expr) -> sp.Expr:
    """|z| -> sqrt(z**2 + softness**2), and each choice a smooth blend, so that Newton's method applies."""

    def size(z: sp.Expr) -> sp.Expr:
        return sp.sqrt(Group(z) ** 2 + softness**2)

    def weight(condition: sp.Basic) -> sp.Expr:
        if isinstance(condition, (All, Either)):
            weights = list(map(weight, condition.args))
            return sp.Mul(*weights) if isinstance(condition, All) else 1 - sp.Mul(*(1 - each for each in weights))
        if is_inequality(condition) and depends(condition, unknowns):
            return Group(1 + Group(slack(condition)) / size(slack(condition))) / 2
        return ONE if condition == sp.true else Indicator(condition)

    def rule(node: sp.Expr) -> sp.Expr:
        if not depends(node, unknowns):
            return node
        if isinstance(node, sp.Abs):
            return size(node.args[0])
        if isinstance(node, (sp.Max, sp.Min)) and len(node.args) == 2:
            return (sum(node.args) + (1 if isinstance(node, sp.Max) else -1) * size(node.args[0] - node.args[1])) / 2
        if isinstance(node, Indicator):
            return weight(node.args[0])
        if isinstance(node, sp.Piecewise) and any(depends(pair.cond, unknowns) for pair in node.args):
            blend = ZERO
            for value, condition in (pair.args for pair in reversed(node.args)):
                blend = (
                    weight(condition) * Group(value) + Group(1 - weight(condition)) * Group(blend) if blend else value
                )
            return blend
        return node

    return rewrite(expr, rule)


def noise(expr: sp.Expr, definitions: dict[sp.Symbol, sp.Expr], has_data: bool) -> sp.Expr:
    """How far rounding can move a quantity that is truly 0, such as the spread of equal values."""
    parts = terms(ungroup(expr))
    cancelled = ROUNDING * sp.Add(*(sp.Abs(part, evaluate=False) for part in parts)) if len(parts) > 1 else ZERO
    node = definitions.get(parts[0], parts[0]) if len(parts) == 1 and has_data else None
    for factor in factors(node.body) if isinstance(node, Total) else ():
        base, power = base_and_exponent(ungroup(factor))
        if base.is_Add and (power == 2 or isinstance(factor, sp.Abs)):
            centre, rest = base.as_independent(node.index, as_Add=True)
            typical = centre if len(terms(rest)) == 1 and centre != 0 else next(iter(find(rest, Entry)))
            outside, inside = split(node.body / factor * typical**2, [node.index])
            return ROUNDING**2 * outside * (node.size if inside == 1 else node.over(inside))
    return cancelled
