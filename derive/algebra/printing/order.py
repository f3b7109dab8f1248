"""The order of terms and factors: x - mu, 1 - theta, n*log(theta), with sums last."""

from collections.abc import Sequence

import sympy as sp

from derive.algebra.nodes import Area, Bell, Binder, Entry, Group, Indicator, Phi, Product, Series, Total, symbols_in
from derive.algebra.notation import CONSTANT, Call, Expected
from derive.algebra.terms import base_and_exponent, find, is_negated, size, terms

OPEN_ENDED = (Total, Product, Area, Series)  # operators that take in whatever is written to their right
LOGS = (sp.log, sp.loggamma)


class Order:
    """`symbols` lists data, statistics, sizes and constants in the order in which a sum should name them."""

    def __init__(
        self, symbols: Sequence[sp.Symbol] = (), unknowns: Sequence[sp.Symbol] = (), decimals: bool = False
    ) -> None:
        self.decimals = decimals  # the model was typed with decimal numbers
        self.places = {symbol: place for place, symbol in enumerate(dict.fromkeys(symbols))}
        self.unknowns = {symbol: place for place, symbol in enumerate(dict.fromkeys(unknowns))}

    def is_unknown(self, symbol: sp.Symbol) -> bool:
        return symbol in self.unknowns and "hat" not in symbol.name.partition("^")[0].split("_")

    def terms(self, expr: sp.Expr) -> list[sp.Expr]:
        """A positive term comes first, if there is one."""
        ordered = sorted(terms(expr), key=self._of_term)
        first = next((term for term in ordered if not is_negated(term) and term != CONSTANT), ordered[0])
        return [first, *(term for term in ordered if term is not first)]

    def factors(self, parts: Sequence[sp.Expr]) -> list[sp.Expr]:
        return sorted(parts, key=self._of_factor) if len(parts) > 1 else list(parts)

    def _ranks(self, expr: sp.Expr) -> tuple[list[int], list[tuple[int, str]]]:
        symbols = symbols_in(expr) - {index for entry in find(expr, Entry) for index in entry.indices}
        unknown = sorted((self.unknowns[symbol] for symbol in symbols if symbol in self.unknowns), reverse=True)
        known = sorted((self.places.get(s, len(self.places)), s.name) for s in symbols if s not in self.unknowns)
        return unknown, known

    def _of_term(self, term: sp.Expr) -> tuple:
        unknown, known = self._ranks(term)
        rest = term.as_coeff_Mul()[1]
        is_root = any(node.exp == sp.S.Half for node in find(rest, sp.Pow))
        holds_sum = bool(unknown) and bool(find(rest, OPEN_ENDED))
        stage = (
            -1
            if find(rest, (Call, Expected))
            else 3
            if term == CONSTANT
            else 2
            if is_root
            else int(not symbols_in(rest))
        )
        if not unknown and find(rest, LOGS) and not find(rest, Entry) and stage < 2:
            stage = -1 if rest.has(sp.pi) else stage
        return stage, holds_sum, unknown, known, size(rest), is_negated(term), hash_free(rest)

    def _of_factor(self, factor: sp.Expr) -> tuple:
        base, exponent = base_and_exponent(factor)
        unknown, known = self._ranks(base)
        if isinstance(base, (*OPEN_ENDED, Indicator, sp.Piecewise)):
            stage = 9 if isinstance(base, OPEN_ENDED) else 7
        elif isinstance(base, (*LOGS, Phi, Bell, sp.exp, sp.polygamma, sp.sin, sp.cos, sp.sign)):
            stage = 8 if isinstance(base, LOGS) else 6
        elif isinstance(base, (sp.binomial, sp.NumberSymbol)):
            stage = 0
        elif exponent == sp.S.Half or not exponent.is_Number:
            stage = 5
        elif isinstance(base, Group) or base.is_Add:
            stage = 4 if unknown or find(base, Entry) and not find(base, Binder) else 1
        else:
            stage = 3 if isinstance(base, Entry) or base.args else 2
        is_size = base.is_Symbol and base.name in ("n", "m")
        if isinstance(base, Entry) or (stage == 4 and not unknown):
            known = [(-place, name) for place, name in known]  # covariates before responses: x*y
        return 0.5 if is_size and stage == 2 else stage, unknown, not base.is_Symbol, known, size(base), hash_free(base)


def hash_free(expr: sp.Basic) -> str:
    """A last resort that is the same in every run."""
    own = getattr(expr, "name", None) or (repr(float(expr)) if expr.is_Number else type(expr).__name__)
    return "".join(map(hash_free, expr.args)) + own
