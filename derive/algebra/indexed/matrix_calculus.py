"""The derivative of a formula in matrix notation, in one number."""

from collections.abc import Callable

import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.indexed.nodes import (
    Diagonal,
    Inverse,
    LogDeterminant,
    Operation,
    Pick,
    Plus,
    SquaredNorm,
    Times,
    Trace,
    Transpose,
    inner,
    plus,
    times,
)
from derive.algebra.nodes import Entry
from derive.algebra.terms import depends, terms

# From the array, its derivative, and any further arguments.
RULES: dict[type, Callable[..., sp.Expr]] = {
    Transpose: lambda a, change: Transpose(change),
    Trace: lambda a, change: Trace(change),
    Diagonal: lambda a, change: Diagonal(change),
    Pick: lambda a, change, place: Pick(change, place),
    SquaredNorm: lambda a, change: 2 * inner(a, change),
    Inverse: lambda a, change: -times(Inverse(a), change, Inverse(a)),
    LogDeterminant: lambda a, change: Trace(times(Inverse(a), change)),
}


def matrix_derivative(node: Operation, symbol: sp.Symbol) -> sp.Expr | None:
    """None where there is no rule, or where the symbol is seen to be an array."""
    args = node.args
    if isinstance(node, Plus):
        return plus(*(derivative(term, symbol) for term in args))
    if isinstance(node, Times):
        if symbol in args[:-1] and isinstance(args[args.index(symbol) + 1], Entry):
            return None  # B x[i] reads the same for a matrix as for a number
        return plus(*(times(*args[:at], derivative(arg, symbol), *args[at + 1 :]) for at, arg in enumerate(args)))
    array, *others = args
    summands = array.args if isinstance(array, Plus) else terms(array)
    is_array = any(term.as_coeff_Mul()[1] == symbol for term in summands)
    if is_array or type(node) not in RULES or depends(sp.Tuple(*others), [symbol]):
        return None
    return RULES[type(node)](array, derivative(array, symbol), *others)
