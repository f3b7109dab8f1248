"""A model that has been read and checked."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

import sympy as sp

from derive.algebra.bounds import above
from derive.algebra.logs import plain_roots
from derive.algebra.nodes import Entry, Indicator, Largest, Smallest, Total, symbols_in
from derive.algebra.signs import Facts
from derive.algebra.terms import depends, substitute
from derive.model.distributions import Distribution


@dataclass(frozen=True)
class Model:
    text: str
    observations: tuple[Distribution, ...]
    priors: tuple[Distribution, ...]  # empty under MLE
    likelihood: sp.Expr | None  # where the user typed it
    sought: tuple[sp.Symbol, ...]  # as the derivation works with them: sigma^2 for sigma
    known: tuple[sp.Symbol, ...]
    data: tuple[Entry, ...]  # indexed observations, covariates and flags
    sizes: dict[sp.Symbol, sp.Symbol]  # index -> its size
    stated: tuple[sp.Basic, ...]  # the bounds that the user or a prior puts on the space
    implied: tuple[sp.Basic, ...]  # supports, and what the distributions need of their arguments
    integers: tuple[sp.Expr, ...]
    choices: dict[sp.Expr, tuple[sp.Expr, ...]]  # what ranges over a finite set
    squares: dict[sp.Symbol, sp.Symbol]  # sigma^2 -> sigma
    fixed: dict[sp.Symbol, sp.Expr]  # known values, already put into the formulas
    statistics: dict[sp.Symbol, sp.Expr]  # named by `let`
    reports: dict[sp.Symbol, sp.Expr]
    ignored: tuple[sp.Expr, ...] = ()  # variables whose priors MLE leaves out
    names: frozenset[str] = frozenset()  # every name in the text
    renamed: dict[str, sp.Symbol] = field(default_factory=dict)  # sizes whose customary names the model had taken

    @property
    def conditions(self) -> tuple[sp.Basic, ...]:
        return (*self.stated, *self.implied)

    @cached_property
    def facts(self) -> Facts:
        """What holds inside the parameter space, where no bound on an unknown is attained."""
        sets = [(name, values) for name, values in self.choices.items() if values and name not in self.observed]
        spans = [above(*ends, False) for name, values in sets for ends in ((name, values[0]), (values[-1], name))]
        sizes = [above(size, 1, False) for size in self.sizes.values()]
        return Facts([*map(self.inside, self.conditions), *spans, *sizes], dict(self.statistics))

    def inside(self, condition: sp.Basic) -> sp.Basic:
        """A bound on real unknowns, made strict."""
        is_open = depends(condition, self.sought) and not self.is_discrete(condition)
        return (
            above(condition.gts, condition.lts, True) if is_open and not depends(condition, self.sizes) else condition
        )

    @cached_property
    def observed(self) -> frozenset[sp.Symbol]:
        """The names left of `~` that are data."""
        return frozenset(base_of(law.variable) for law in self.observations)

    @property
    def singles(self) -> tuple[sp.Symbol, ...]:
        """Observations without an index."""
        return tuple(law.variable for law in self.observations if law.variable.is_Symbol)

    def is_discrete(self, expr: sp.Basic) -> bool:
        return any(symbol in self.integers or symbol in self.choices for symbol in symbols_in(expr) & set(self.sought))

    def is_whole(self, expr: sp.Expr) -> bool:
        """Whether it can only be a whole number."""
        if isinstance(expr, (Total, Smallest, Largest)):
            return self.is_whole(expr.body)
        if (expr.is_Add or expr.is_Mul) and expr not in self.integers:
            return all(map(self.is_whole, expr.args))
        return bool(expr.is_Integer) or isinstance(expr, Indicator) or expr in (*self.integers, *self.sizes.values())

    def index_of(self, expr: sp.Basic) -> sp.Symbol | None:
        return next((index for index in self.sizes if index in symbols_in(expr)), None)

    def own(self, unknown: sp.Symbol) -> sp.Symbol:
        """The symbol that the user wrote, under which results are given."""
        return self.squares.get(unknown, unknown)

    def jacobian(self, unknown: sp.Symbol) -> sp.Expr:
        """The derivative of the working symbol in the user's own."""
        return 2 * self.squares[unknown] if unknown in self.squares else sp.S.One

    def in_own_symbols(self, expr: sp.Expr) -> sp.Expr:
        """With the square of the user's sigma in place of the working symbol sigma^2."""
        return plain_roots(
            substitute(expr, {square: root**2 for square, root in self.squares.items()}),
            Facts(above(root, 0, True) for root in self.squares.values()),
        )


def base_of(variable: sp.Expr) -> sp.Symbol:
    """The name in x[i], sigma^2 or theta."""
    return variable.base if isinstance(variable, (Entry, sp.Pow)) else variable


def fresh(taken: set[str], *wishes: str) -> sp.Symbol:
    """The first wish that is free, or else the last one with a number. The name is then taken."""
    numbered = (f"{wishes[-1]}_{number}" for number in range(1, len(taken) + 2))
    name = next(name for group in (wishes, numbered) for name in group if name not in taken)
    taken.add(name)
    return sp.Symbol(name)


def in_drawing_order(laws: list[Distribution]) -> Iterator[Distribution]:
    """Each after those on which it depends, and otherwise as written."""
    pending = list(laws)
    while pending:
        yield (law := next(law for law in pending if not law.symbols & {base_of(other.variable) for other in pending}))
        pending.remove(law)
