"""What each name in a vector model stands for, and the inputs that follow from it."""

from collections.abc import Callable, Collection, Iterable

import sympy as sp
from lark import Tree

from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find, rewrite, substitute, walk
from derive.errors import ModelError, UnsupportedError
from derive.model.formulas import suggestion
from derive.model.model import fresh
from derive.model.syntax import parse
from derive.model.vector.excerpt import Excerpt, excerpt
from derive.model.vector.parts import Indexed, Input
from derive.model.vector.statements import Dot, Law, VectorStatements

IDENTITY = sp.Symbol("I")


def bare(expr: sp.Basic) -> sp.Basic:
    """t[i] -> t: a formula that acts on whole arrays, entry by entry."""
    return rewrite(expr, lambda node: node.base if isinstance(node, Entry) else node)


class Roles:
    def __init__(self, text: VectorStatements, use_priors: bool | None) -> None:
        self.text, self.inputs = text, dict[str, Input]()
        self.used = frozenset().union(*(law.symbols for law in text.draws))
        self.entries = find(sp.Tuple(*(part for law in text.draws for part in (law.variable, law.formulas))), Entry)
        self.indices = {index for entry in self.entries for index in entry.indices if index.is_Symbol}
        self.names = text.names - {index.name for index in self.indices} - text.lets.keys()
        self.index = self._observation_index()
        every = {law.name: law for law in text.draws if self._is_prior(law)}
        self.observations = [law for law in text.draws if law.name not in every]
        self.data = {entry.base for entry in self.entries if self.index in entry.indices} - every.keys()
        self.data |= {law.name for law in self.observations}
        self.column = self._column_index()
        self.sought = self._sought(every, bool(every) and use_priors is not False)
        self.priors = {name: law for name, law in every.items() if name in self.sought and use_priors is not False}
        self.ignored = tuple(every) if use_priors is False else ()
        self.size = text.sizes.get(self.index) or self._free_size()
        self.letters: dict[str, sp.Symbol] = {}
        self._check(use_priors)

    def _free_size(self) -> sp.Symbol:
        size = fresh(self.names | {index.name for index in self.indices}, "n", "N", f"n_{self.index}")
        self.names.add(size.name)
        return size

    def _observation_index(self) -> sp.Symbol:
        """The first index of the laws that no other law uses."""
        leaves = [law for law in self.text.draws if law.name not in self.used]
        if not leaves:
            span = self.text.draws[0].span if self.text.draws else None
            raise ModelError("the model has no observations", span, "add a line such as x[i] ~ Categorical(theta)")
        first = min(leaves, key=lambda law: (law.indices[:1] != (sp.Symbol("i"),), not law.symbols & self.indices))
        for law in (law for law in leaves if law.indices[:1] != first.indices[:1]):
            hint = suggestion(law.name.name, map(str, self.used - self.indices), "or give all observations one index")
            raise ModelError(f"no distribution uses '{law.name}'", self.text.reader.source.span(law.left), hint)
        return first.indices[0] if first.indices else fresh(set(self.text.names), "i")

    def _column_index(self) -> sp.Symbol:
        seconds = [(law.indices[1:], law) for law in self.observations if law.indices[1:]]
        for indices, law in seconds:
            if indices != seconds[0][0][:1] or law.family not in ("", "Categorical"):
                hint = "a vector family draws the whole row x[i]; a scalar family draws x[i, j]"
                raise self.text.unsupported("these indices are not supported", law.left, hint)
        return seconds[0][0][0] if seconds else fresh(self.names | {self.index.name}, "j", "l")

    def _is_prior(self, law: Law) -> bool:
        uses = [node for other in self.text.draws if other is not law for node in walk(other.formulas)]
        as_data = [node for node in uses if isinstance(node, Entry) and node.base == law.name]
        as_data = [entry for entry in as_data if self.index in entry.indices]
        if as_data and len(as_data) < uses.count(law.name):
            raise ModelError(f"'{law.name}' is used with and without an index", self.text.places[law.name])
        return law.name in self.used and not as_data

    def _sought(self, priors: dict[sp.Symbol, Law], is_map: bool) -> list[sp.Symbol]:
        declared = self.text.declared
        wanted = set(priors).union(*(law.symbols - _given(law, is_map) for law in self.observations))
        wanted = set(declared["estimate"]) or wanted - self.data - self.indices - declared["known"].keys()
        return sorted(wanted, key=lambda name: self.text.places[name].start)

    def _check(self, use_priors: bool | None) -> None:
        text = self.text
        seen = frozenset().union(*(law.symbols for law in self.observations))
        for name, span in (pair for kind in text.declared.values() for pair in kind.items()):
            if name not in self.used | self.data:
                raise ModelError(f"no distribution uses '{name}'", span, suggestion(name.name, map(str, self.used)))
        for name, span in text.declared["estimate"].items():
            if name in self.data | self.indices | text.declared["known"].keys():
                raise ModelError(f"'{name}' is given, so it cannot be estimated", span)
        if use_priors is False:
            self.sought = [name for name in self.sought if name in seen]
        for name in self.sought:
            users = [law for law in self.observations if name in law.symbols]
            if len(users) != 1:
                problem = "two observed names share the unknown" if users else "only a prior uses the unknown"
                raise UnsupportedError(f"{problem} '{name}'", text.places[name], "make it known, or give it two names")
        if not self.sought:
            hint = "name an unknown, or take one out of 'known'"
            raise ModelError("there is nothing to estimate", self.observations[0].span, hint)
        if use_priors and not self.priors:
            hint = "add a line such as w[j] ~ Normal(0, tau^2) or theta ~ Dirichlet(2), or ask for the MLE"
            raise ModelError("MAP needs a prior, and the model has none", None, hint)
        laws = self.observations
        while free := [law for law in laws if not any(other.name in law.symbols for other in laws)]:
            laws = [law for law in laws if law not in free]
        if laws:
            raise ModelError("these distributions are defined by one another", laws[0].span)

    def takes(self, name: sp.Symbol | str, kind: str, *ranks: int, optional: bool = False) -> None:
        """Note an input. Numbers may serve as labels too, as a Bernoulli class does."""
        name, earlier = str(name), self.inputs.get(str(name))
        if earlier and not set(ranks) & set(earlier.ranks):
            raise ModelError(f"'{name}' is used with two different shapes", self.text.places[sp.Symbol(name)])
        if not earlier or earlier.kind == "labels":
            observed = any(law.name.name == name for law in self.observations)
            self.inputs[name] = Input(name, kind, ranks, observed, optional)  # type: ignore[arg-type]

    def known_formula(self, expr: sp.Expr, law: Law, *ranks: int) -> sp.Expr:
        """An argument without unknowns, in bare names, whose names become inputs."""
        plain = substitute(bare(expr), self.text.fixed)
        for name in sorted(symbols_in(plain), key=str):
            if name in (*self.sought, *self.data, *self.indices):
                raise UnsupportedError(f"this distribution cannot depend on '{name}'", law.span, "use a known value")
            self.takes(name, "known", *ranks)
        return plain

    def indexed(self, expr: sp.Expr, law: Law, example: str) -> Indexed:
        """theta, theta[c[i]] or theta[c[i], j]; the labels become inputs."""
        indices = getattr(expr, "indices", ())
        by = [index.base for index in indices if isinstance(index, Entry) and index.indices == (self.index,)]
        per_column = self.column in indices and self.column in law.indices
        name = expr.base if isinstance(expr, Entry) else expr
        if not name.is_Symbol or name in self.data:
            raise UnsupportedError("this argument must be the name of a parameter", law.span, f"as in {example}")
        if len(set(by)) + per_column != len(indices):
            hint = f"index it by labels or by the column of the left side, as in {example}"
            raise ModelError(f"'{name}' has an index that the data do not give", self.text.places[name], hint)
        for label in by:
            self.takes(label, "labels", 1)
            taken = self.names | {each.name for each in (self.index, self.column, *self.letters.values())}
            self.letters.setdefault(label.name, fresh(taken, "k", "l", "h", "u"))
        return Indexed(name.name, tuple(label.name for label in by), per_column, name in self.sought)

    def scalar_model(
        self, laws: Iterable[Law], unknowns: Collection[str], rule: Callable[[Tree], str | None], size: sp.Symbol
    ) -> Excerpt:
        """The first law with the priors that follow it, and the bounds and values of the names that they use."""
        text, (first, *priors) = self.text, laws
        pieces: list[Tree | str] = [first.left, " ~ ", first.right]
        if first.indices:
            pieces.append(f" for {self.index} in 1..{size}")
        pieces += [piece for law in priors for piece in ("; ", law.left, " ~ ", law.right)]
        plain = excerpt(text.reader.source, pieces, lambda node: self._rewritten(node, rule)).text
        present = {sp.Symbol(str(node.children[0])) for node in parse(plain)[0].find_data("name")}
        for word, tree in text.settings:
            names = self.names_in(tree)
            if names & (set(map(sp.Symbol, unknowns)) if names & {*self.sought} else present):
                pieces += [f"; {word}", tree]
        if sp.Symbol("pi") in present and "pi" not in (*text.reader.meanings, *unknowns):
            pieces.append("; known pi")  # it stays a name without its index
        pieces.append(f"; estimate {', '.join(unknowns)}")
        return excerpt(text.reader.source, pieces, lambda node: self._rewritten(node, rule))

    def _rewritten(self, node: Tree, rule: Callable[[Tree], str | None]) -> str | Tree | None:
        return rule(node) or (self.text.lets.get(str(node.children[0])) if node.data == "name" else None)

    def names_in(self, tree: Tree) -> set[sp.Symbol]:
        nodes = (node for node in self.text.nodes(tree) if node.data in ("name", "entry"))
        return {sp.Symbol(str(node.children[0])) for node in nodes} - self.indices


def _given(law: Law, has_priors: bool) -> frozenset[sp.Symbol]:
    """The names that are known by default: whole numbers, bounds, and spreads in a model with priors."""
    if law.scalar is None:
        spread = symbols_in(law.arguments.get("cov", sp.S.One))
        return symbols_in(law.arguments.get("trials", sp.S.One)) | (spread if has_priors else spread & {IDENTITY})
    sums = [node for node in find(law.formulas, (sp.Add, Dot)) if any(isinstance(t, Dot) for t in (node, *node.args))]
    spreads = law.scalar.spreads - symbols_in(sp.Tuple(*sums)) if has_priors else frozenset()
    return symbols_in(sp.Tuple(*law.scalar.integers, *(end for _, end in law.scalar.cuts))) | spreads
