"""The reductions of one pass as code that shares as much work on the data as it can."""

from collections.abc import Sequence

import numpy as np
import sympy as sp

from derive.algebra.functions import FUNCTIONS
from derive.algebra.nodes import (
    Entry,
    Group,
    Largest,
    Median,
    Node,
    Product,
    Reduction,
    Sigmoid,
    Smallest,
    Total,
    greatest,
    least,
    symbols_in,
)
from derive.algebra.terms import ZERO, base_and_exponent, factors, find, group, rewrite, terms
from derive.numeric.compiler import kernels
from derive.numeric.compiler.expressions import LOGS, Code, Printer, has_data, joined
from derive.numeric.stable import Log1p, LogSigmoid

KERNELS = {Product: kernels.product, Smallest: kernels.smallest, Largest: kernels.largest}
JOINS: dict[type, np.ufunc] = {Total: np.add, Product: np.multiply, Smallest: np.minimum, Largest: np.maximum}


class _Side(Node):
    """(small, z, sign): 1 where z has the sign, and `small` elsewhere."""


FUNCTIONS[_Side] = lambda small, z, sign: np.maximum(small, z > 0 if sign > 0 else z <= 0)


def reductions(printer: Printer, nodes: Sequence[Reduction]) -> list[Code]:
    """For a median, the values whose median it is."""
    bodies = [
        rewrite(node.body, _by_one_exponential) if find(node, (Sigmoid, LogSigmoid)) else node.body for node in nodes
    ]
    _share_logarithms(printer, sp.Tuple(*bodies))
    needed = {
        log for body in bodies for term in _summed_terms(body) for log in find(term, LOGS) if not _is_log(term, log)
    }
    lowest = {node.body for node in nodes if isinstance(node, Smallest)}
    results = []
    for node, body in zip(nodes, bodies, strict=True):
        if isinstance(node, Total):
            parts = map(_turned, _summed_terms(body))
            results.append(joined("+", [_total(printer, term, needed, lowest) for term in parts]))
        else:
            results.append(
                printer.code(body)
                if isinstance(node, Median)
                else printer.call(KERNELS[type(node)], printer.code(body))
            )
    return results


def _summed_terms(body: sp.Expr) -> tuple[sp.Expr, ...]:
    """A difference such as x[i] - y[i] is taken before the sum, to keep its digits. Logarithms are summed apart."""
    parts = terms(body)
    return parts if all(map(has_data, parts)) and any(find(part, LOGS) for part in parts) else (body,)


def _is_log(term: sp.Expr, log: sp.Expr) -> bool:
    return [part for part in factors(term) if has_data(part)] == [log]


def _by_one_exponential(node: sp.Expr) -> sp.Expr:
    """sigmoid(z), sigmoid(-z) and their logarithms all follow from exp(-|z|), which cannot overflow."""
    if node.is_Mul:
        sides = [part for part in node.args if isinstance(part, _Side)]
        is_pair = len(sides) == 2 and sides[0].args[:2] == sides[1].args[:2]
        return node / sp.Mul(*sides) * sides[0].args[0] if is_pair else node
    if not isinstance(node, (Sigmoid, LogSigmoid)) or not has_data(node):
        return node
    [z] = node.args
    sign, plain = (-sp.S.One, Group(-z)) if z.could_extract_minus_sign() else (sp.S.One, Group(z))
    small = sp.exp(Group(-sp.Abs(plain, evaluate=False)), evaluate=False)
    if isinstance(node, LogSigmoid):
        return sign * (least if sign > 0 else greatest)(plain, ZERO) - Log1p(small)
    return _Side(small, plain, sign) / Group(1 + small)


def _share_logarithms(printer: Printer, bodies: sp.Basic) -> None:
    """x**k -> exp(k*log(x)), where the pass takes that logarithm anyway."""
    logs = {node.args[0]: node for node in find(bodies, sp.log)}
    for power in find(bodies, sp.Pow):
        if power.base in logs and has_data(power.base) and not power.exp.is_Number and not has_data(power.exp):
            exponent = joined("*", map(printer.code, (power.exp, logs[power.base])))
            printer.known[power] = printer.call(np.exp, exponent)


def _total(printer: Printer, term: sp.Expr, needed: set[sp.Expr], lowest: set[sp.Expr]) -> Code:
    """The last product of a summand is left to a dot product.

    The pass works out the `needed` logarithms anyway, and the smallest value of each formula in `lowest`.
    """
    data = [part for part in factors(term) if has_data(part)]
    if len(data) < len(factors(term)):
        outside = sp.Mul(*(part for part in factors(term) if part not in data))
        return printer.call(kernels.weighted, printer.code(outside), _total(printer, sp.Mul(*data), needed, lowest))
    if isinstance(term, LOGS) and term not in needed:
        values, shift = printer.code(term.args[0]), Code(str(int(isinstance(term, Log1p))))
        known = [printer.call(kernels.smallest, values)] if term.args[0] in lowest else []
        return printer.call(kernels.log_total, values, shift, *known)
    weights = [part for part in data if is_weight(part)]
    if len(weights) == len(data) or not weights:
        weights = (
            [part for part in data if not isinstance(part, LOGS)] if any(isinstance(p, LOGS) for p in data) else []
        )
    if weights:
        weight = sp.Mul(*weights)
        return printer.call(kernels.weighted_total, printer.code(weight), printer.code(term / weight))
    left, right = _halves(printer, data)
    return (
        printer.call(kernels.dot, joined("*", left), joined("*", right))
        if right
        else printer.call(kernels.total, *left)
    )


def _turned(term: sp.Expr) -> sp.Expr:
    """With its differences one way round, unless the data then cancel: they give the sum its length."""
    turned = sp.Mul(*map(_one_way_round, factors(term)))
    return turned if has_data(turned) else term


def _one_way_round(factor: sp.Expr) -> sp.Expr:
    """(mu - x)**2 -> (x - mu)**2, so that the two are worked out once."""
    base, exponent = base_and_exponent(factor)
    base = base.args[0] if isinstance(base, Group) and base.args[0].is_Add else base
    return group(base) ** exponent if base.is_Add and exponent.is_Integer and has_data(base) else factor


def is_weight(factor: sp.Expr) -> bool:
    """Whether the data alone decide it, as they do a flag of censoring."""
    entries = find(factor, Entry)
    return bool(entries) and symbols_in(factor) == symbols_in(sp.Tuple(*entries)) and not find(factor, LOGS)


def _halves(printer: Printer, parts: list[sp.Expr]) -> tuple[list[Code], list[Code]]:
    """r**2 * q**2 -> (r*q, r*q), and r * q**2 -> (r*q, q): the products that other summands hold too."""
    left, right = list[Code](), list[Code]()
    for part in sorted(parts, key=lambda part: base_and_exponent(part)[0].sort_key()):
        base, exponent = base_and_exponent(part)
        if not exponent.is_Integer or abs(exponent) > 6:
            left.append(printer.code(part))
            continue
        code, (half, odd) = printer.code(base) if exponent > 0 else printer.inverse(base), divmod(abs(int(exponent)), 2)
        left += [code] * (half + odd)
        right += [code] * half
    return (left, right) if right or len(left) == 1 else (left[:-1], left[-1:])
