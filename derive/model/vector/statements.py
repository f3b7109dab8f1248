"""A vector model's statements: those of a scalar one, with `dot`, `softmax`, more indices and more families."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import sympy as sp
from lark import Token, Tree

from derive.algebra.nodes import Entry, Node, symbols_in
from derive.errors import Span, UnsupportedError
from derive.model.distributions import Distribution, bound_arguments, read_distribution
from derive.model.formulas import Reader
from derive.model.statements import Statements

# spelling -> (the family, its arguments, other keywords for them)
VECTOR_FAMILIES = {
    spelling: (name, arguments, {key: (slot,) for key, slot in others.items()})
    for name, short, arguments, others in (
        ("Categorical", "cat", ("p",), {}),
        ("Multinomial", "mult", ("trials", "p"), {"n": "trials"}),
        ("Dirichlet", "dir", ("alpha",), {}),
        ("MultivariateNormal", "mvn", ("mean", "cov"), {"covariance": "cov"}),
    )
    for spelling in (name.lower(), short)
}


class Dot(Node):
    """dot(w, x[i]), as typed."""


class Softmax(Node):
    """softmax(z), as typed."""


class VectorReader(Reader):
    def _call(self, name: Token, *arguments: Tree) -> sp.Expr:
        node, count = {"dot": (Dot, 2), "softmax": (Softmax, 1)}.get(name.lower(), (None, 0))
        if node is None:
            return super()._call(name, *arguments)
        if len(arguments) != count:
            raise self.error(f"{name} takes {count} argument{'s' * (count > 1)}", name, "as in softmax(dot(W, x[i]))")
        return node(*map(self.value, arguments))


@dataclass(frozen=True)
class Law:
    """One `~` statement: a scalar family, or a vector family with its arguments."""

    variable: sp.Expr
    left: Tree
    right: Tree
    span: Span
    scalar: Distribution | None = None
    family: str = ""
    arguments: dict[str, sp.Expr] = field(default_factory=dict)
    trees: dict[str, Tree] = field(default_factory=dict)

    @property
    def name(self) -> sp.Symbol:
        return name_of(self.variable)

    @property
    def indices(self) -> tuple[sp.Expr, ...]:
        return getattr(self.variable.base if self.variable.is_Pow else self.variable, "indices", ())

    @property
    def formulas(self) -> sp.Tuple:
        law = self.scalar
        if law is None:
            return sp.Tuple(*self.arguments.values())
        return sp.Tuple(law.density, *law.support, *law.requires, *(part for _, part in (*law.cuts, *law.flags)))

    @property
    def symbols(self) -> frozenset[sp.Symbol]:
        return symbols_in(self.formulas) - {self.name}


def name_of(variable: sp.Expr) -> sp.Symbol:
    """The name in theta, x[i] or sigma[k]^2."""
    return name_of(variable.base) if isinstance(variable, (Entry, sp.Pow)) else variable


class VectorStatements(Statements):
    def __init__(self, text: str) -> None:
        self.text = text
        self.draws: list[Law] = []
        self.lets: dict[str, Tree] = {}
        self.settings: list[tuple[str, Tree]] = []  # bounds and fixed values, each with the word that introduces it
        super().__init__(text)

    def _sizes(self, tree: Tree) -> dict[sp.Symbol, sp.Symbol]:
        self.reader = VectorReader(self.reader.source, self.reader.meanings)
        ranges = (each.children for each in tree.find_data("range"))
        return {sp.Symbol(str(index)): sp.Symbol(str(size)) for index, _, size in ranges}

    def unsupported(self, problem: str, node: Tree | Token, hint: str = "") -> UnsupportedError:
        return UnsupportedError(problem, self.reader.source.span(node), hint)

    def resolved(self, tree: Tree) -> Tree:
        """What stands behind brackets and the names that `let` gave."""
        if tree.data == "bracket":
            return self.resolved(tree.children[0])
        is_let = tree.data == "name" and tree.children[0] in self.lets
        return self.resolved(self.lets[str(tree.children[0])]) if is_let else tree

    def nodes(self, tree: Tree) -> Iterator[Tree]:
        """Every node from the top down, through the names that `let` gave."""
        yield (tree := self.resolved(tree))
        for child in tree.children:
            if isinstance(child, Tree):
                yield from self.nodes(child)

    def _name_in(self, tree: Tree) -> tuple[sp.Symbol, sp.Expr]:
        whole = self.reader.value(tree)
        if not name_of(whole).is_Symbol or (whole.is_Pow and whole.exp != 2):
            raise self.reader.error("expected a name", tree, "such as x[i], theta[k] or sigma^2")
        return name_of(whole), whole

    def _draw(self, statement: Tree, left: Tree, right: Tree, *ranges: Tree) -> None:
        name, variable = self._name_in(left)
        if any(law.name == name for law in self.draws):
            raise self.reader.error(f"'{name}' already has a distribution", left)
        place = (variable, left, right, self.reader.source.span(right))
        spelling = str(right.children[0]).lower().replace("_", "") if right.data == "call" else ""
        if spelling in VECTOR_FAMILIES:
            family, trees = self._arguments(spelling, *right.children)
            law = Law(*place, None, family, {key: self.reader.value(tree) for key, tree in trees.items()}, trees)
            if name in symbols_in(law.formulas):
                raise self.reader.error("a variable cannot be an argument of its own distribution", right)
        else:
            law = Law(*place, read_distribution(right, variable, self.reader))
        if not all(index.is_Symbol for index in law.indices) or len(set(law.indices)) < len(law.indices):
            raise self.reader.error("the left side needs plain indices", left, "such as x[i, j] or theta[k]")
        self.draws.append(law)

    def _arguments(self, spelling: str, name: Any, *trees: Any) -> tuple[str, dict[str, Tree]]:
        family, order, others = VECTOR_FAMILIES[spelling]
        if len(trees) > len(order) == 1:
            hint = "name the whole vector" + (", or write a table: pmf({1: p, 2: 1 - p})" if order == ("p",) else "")
            raise self.reader.error(f"{family} takes one argument, a vector", trees[1], hint)
        needed = order[-1:] if family == "Multinomial" else order
        given = bound_arguments(name, list(trees), needed if len(trees) == 1 else order, others, self.reader)
        given = {others.get(key, [key])[0]: tree for key, tree in given.items()}
        if missing := [key for key in needed if key not in given]:
            raise self.reader.error(f"{family} needs its {missing[0]}", name, f"write {family}({', '.join(order)})")
        return family, given

    def _likelihood(self, statement: Tree, formula: Tree) -> None:
        raise self.unsupported("a typed likelihood cannot be part of a vector model", statement, "write it with '~'")

    def _known(self, statement: Tree, *items: Tree) -> None:
        super()._known(statement, *items)
        kept = (item for item in items if item.data == "fixed" or statement.data == "integer")
        self.settings += [(f"{statement.data} ", item) for item in kept]

    _estimate = _integer = _known

    def _let(self, statement: Tree, name: Token, formula: Tree) -> None:
        super()._let(statement, name, formula)
        if self.statistics:
            raise self.unsupported("a vector model cannot name its own statistics", statement, "leave this line out")
        self.lets[str(name)] = formula

    def _choice(self, statement: Tree, left: Tree, members: Tree) -> None:
        super()._choice(statement, left, members)
        self.settings.append(("", statement))

    def _constraint(self, statement: Tree, *parts: Tree) -> None:
        super()._constraint(statement, *parts)
        self.settings.append(("", statement))
