"""Matrix notation: products, transposes, norms, lists, derivatives, and sums over groups."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import sympy as sp
from lark import Token, Tree

from derive.algebra.indexed.nodes import AbsoluteNorm, Determinant, Diagonal, Pick, SquaredNorm, Table, Trace
from derive.algebra.nodes import Entry, Indicator, Reduction, Sigmoid, Total, relation, symbols_in
from derive.algebra.terms import find, rebuild, terms
from derive.grading import matrices as nodes
from derive.grading.matrices import ANY, LAST, ONES, Bars, Inverted, SideBySide, Turned, extent, free_indices, slope
from derive.grading.nodes import CONSTANT, Opaque, add, applied, over, power
from derive.grading.reading import calls, dots, rates, series
from derive.grading.reading.names import dressed
from derive.grading.reading.reader import Reader, Row
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, items, kind, leaves, opened, spelled
from derive.grading.reading.vocabulary import is_index
from derive.grading.vector.reading.labels import labelled
from derive.grading.vector.reading.names import named, places_of
from derive.grading.vector.reading.vocabulary import VectorVocabulary

if TYPE_CHECKING:
    from derive.grading.vector.reading.definitions import VectorDefinitions

OF_MATRICES = {"diagonal": Diagonal, "trace": Trace, "determinant": Determinant, "inverse": Inverted}
BY_NAME: dict[str, Any] = {"sigma": Sigmoid, "t": Turned, "softmax": nodes.Softmax, "pinv": nodes.PseudoInverse}
BY_NAME |= {"solve": lambda matrix, *right: SideBySide(Inverted(matrix), *right), "logistic": Sigmoid}
RATES = {"gradient": 1, "score": 1, "Gradient": 1, "Hessian": 2, "hessian": 2, "hess": 2}
NORMS = {"F": "2", "ell2": "2", "ell1": "1"}
Read = tuple[list[sp.Expr], Row]


@dataclass(frozen=True, kw_only=True)
class VectorReader(Reader):
    words: VectorVocabulary
    own: "VectorDefinitions"
    functions: dict[str, tuple[Tree, Part]] = field(default_factory=dict)  # the student's: arguments and body
    depth: int = 0  # of those that are being read

    def is_free(self, name: str) -> bool:
        return name not in self.words.own and name not in self.functions and name not in self.own.given

    def rests_on(self, formula: sp.Expr, names: frozenset[sp.Symbol]) -> bool:
        """Whether it holds one of the names, perhaps under another."""
        inner = (self.own.arrays[name].definition for name in symbols_in(formula) if name in self.own.arrays)
        return bool(symbols_in(formula) & names) or any(self.rests_on(each, names) for each in inner)

    def is_moving(self, formula: sp.Expr) -> bool:
        return self.rests_on(formula, self.words.moving)

    # Indices

    def index(self, letter: str) -> sp.Symbol:
        """In N_c and c_i = c, the index is not the model's c."""
        return sp.Symbol(letter, integer=True) if sp.Symbol(letter) in self.words.symbols else sp.Symbol(letter)

    def _compared(self, left: Part, sign: Token, right: Part) -> sp.Basic:
        is_labels = self.words.own.get(spelled(left)) in self.words.observed and spelled(left) not in self.indices
        letters = [text for text in map(spelled, (left, right)) if is_index(text) and text not in self.indices]
        meanings = {text: self.index(text) for text in letters}
        if is_labels:  # g == k
            meanings[spelled(left)] = Entry(self.value(left), next(iter(self.words.sizes)))
        return Reader._compared(self.within(meanings), left, sign, right)

    def size_of(self, body: sp.Expr, index: sp.Symbol, upper: sp.Expr | None) -> sp.Expr | None:
        if upper is not None and upper.is_Symbol:
            return upper
        return extent(body, index) or self.words.sizes.get(index, next(iter(self.words.sizes.values())))

    def upper(self, limit: Part) -> sp.Expr | None:
        """A letter that has no meaning yet is the size of what is summed."""
        text = spelled(limit)
        is_new = len(text) == 1 and text.isalpha() and self.is_free(text) and text not in self.own.phrases
        usual = self.words.customary.get(f"{text}[0]", self.words.customary.get(text))
        if is_new and text in self.own.subscripts and text.islower() and usual not in self.words.lengths:
            return self.index(text)
        return None if is_new and usual not in self.words.lengths else self.value(limit)

    def members(self, index: sp.Symbol, group: Part) -> list[sp.Basic]:
        """A sum up to N_k, or over i in C_k, runs over the observations of group k."""
        row, labels = factors_of(group), self.words.groups
        atom, scripts = opened(row[-1])
        if kind(atom) != "NAME" or atom in ("V", "K") or len(row) > 1 + ("class" in leaves(group)):
            return []
        places = places_of(self, dressed(atom, scripts)) or ([self.index(atom)] if atom in ("k", "c") else [])
        pairs = zip(labels, places, strict=True) if len(places) == len(labels) else ()
        return [relation(sp.Eq, Entry(name, index), place) for name, place in pairs]

    def summed_whole(self, body: sp.Expr) -> sp.Expr | None:
        """With the design matrix, it is the sum of the entries. Otherwise x and y stand for one observation."""
        index, count = next(iter(self.words.sizes.items()))
        if free_indices(body, self.words.symbols):
            return None
        if self.rests_on(body, self.words.whole):
            return nodes.SumOfEntries(body)
        if not symbols_in(body) & self.words.observed:
            return None

        def of_one(node: sp.Basic) -> sp.Basic:
            if node in self.words.observed:
                return Entry(node, index)
            if isinstance(node, (Entry, Pick, Reduction)) or not node.args:
                return node
            parts = [*map(of_one, node.args)]
            return self.multiplied(parts) if isinstance(node, SideBySide) else rebuild(node, parts)

        return Total(of_one(body), index, count)

    # Products

    def multiplied(self, factors: list[sp.Expr]) -> sp.Expr:
        for at, pair in enumerate(zip(factors[:-1], factors[1:], strict=True)):
            rows = [each for each in pair if isinstance(each, Entry) and len(each.indices) == 1]
            bases = {each.base if isinstance(each, Entry) else each for each in pair}
            if pair == (2, sp.Symbol("pi")):  # not the model's vector of probabilities
                factors[at + 1] = sp.pi
            elif any(row.base in self.words.matrices for row in rows) and bases & self.words.weights:
                factors[at] = nodes.AsRow(pair[0])  # w . x_i
        return SideBySide(*factors) if len(factors) > 1 else factors[0]

    def inner(self, left: sp.Expr, right: sp.Expr, place: Token) -> sp.Expr:
        return SquaredNorm(left) if left == right else SideBySide(Turned(left), right)

    def rate(self, body: sp.Expr, variables: list[sp.Expr], place: Part) -> sp.Expr:
        return slope(body, *variables)

    def next(self, row: Row) -> Read:
        atom, scripts = opened(row[0]) if kind(row[0]) == "factor" else (row[0], [])
        after = row[1].children[0] if row[1:] and kind(row[1]) == "factor" else None
        bracket = after if after is not None and is_bracket(after) else None
        if (whole := self._reaching(atom, scripts, row)) is not None:
            return whole
        if bracket is not None and is_bracket(bracket, "(") and (call := self._called(atom, scripts, bracket)):
            return [self.scripted(call, row[1].children[1:])], row[2:]
        if kind(atom) == "FUNC" and atom in OF_MATRICES and after is not None:  # det Sigma
            return [OF_MATRICES[atom](self.value(row[1]))], row[2:]
        is_test = any(leaf.type == "REL" for part in row[: 1 + (bracket is not None)] for leaf in leaves(part))
        if atom == "indicator" and not is_test:
            return [self.scripted(ONES, [each for each in scripts if kind(each) != "sub"])], row[1:]
        is_special = atom in (*calls.SPECIAL, "psi", "B") and self.is_free(atom) and bracket is not None
        if kind(atom) != "NAME" or is_special or atom in ("I", "indicator", "delta") and is_test:
            return super().next(row if atom != "delta" else [Tree("factor", [atom.update(value="I")]), *row[1:]])
        written, rest = dressed(atom, scripts), row[1:]
        if (
            bracket is not None
            and is_bracket(bracket, "[")
            and bracket.children[0].start_pos == leaves(row[0])[-1].end_pos
        ):
            written, rest = dressed(atom, [*scripts, Tree("sub", [bracket]), *row[1].children[1:]]), row[2:]
        label = labelled(self, atom, written, None)
        return [label or self.scripted(named(self, written, atom), written.others)], rest

    def _reaching(self, atom: Part, scripts: Row, row: Row) -> Read | None:
        """The signs that act on what follows them. What a derivative or an arg max acts on need not be readable."""
        below = [script.children[0] for script in scripts if kind(script) == "sub"]
        letters = items(below[0]) if below and is_bracket(below[0]) else []
        if atom in ("sum", "prod") and len(letters) > 1 and all(is_index(spelled(each)) for each in letters):
            signs = [Tree("factor", [atom, Tree("sub", [*leaves(each)])]) for each in letters]  # over k, v
            return self.next([*signs, *row[1:]])
        if atom == "partial" and not scripts and row[1:] and (norms := find(self.value(row[1]), (AbsoluteNorm, Bars))):
            return [applied(sp.sign, *norms[0].args)], row[2:]  # the subdifferential
        is_fraction = kind(atom) == "fraction" and all(
            rates.is_differential(factors_of(p)[0]) for p in atom.children[1:]
        )
        is_rate = atom == "gradient" or is_fraction or atom == "partial" and bool(below)
        try:
            if atom == "argmax":
                return [nodes.Optimum(sp.Symbol("argmax"), self.product(row[1:]) if row[1:] else sp.S.Zero)], []
            if kind(atom) == "NAME" and atom in RATES and not row[1:] and not scripts:
                return [slope(LAST, *[ANY] * RATES[atom])], []
            if atom == "gradient" and row[1:] and not below:
                return [slope(self.product(row[1:]), *[ANY] * (1 + len(scripts)))], []
            return super().next(row) if is_rate else None
        except Unreadable:
            return [Opaque(sp.Symbol("gradient" if is_rate else "argmax"))], []

    def _called(self, atom: Part, scripts: Row, bracket: Tree) -> sp.Expr | None:
        listed = items(bracket)
        if kind(atom) == "NAME":
            if atom in ("eye", "identity"):
                return nodes.IDENTITY
            if atom == "norm" and not scripts and len(listed) == 1:
                return power(SquaredNorm(self.value(bracket)), sp.S.Half)
            if atom in BY_NAME and not scripts and self.is_free(atom) and len(listed) <= 1 + (atom == "solve"):
                return BY_NAME[atom](*map(self.value, listed))
            return labelled(self, atom, dressed(atom, scripts), bracket)
        index, count = next(iter(self.words.sizes.items()))
        if atom == "dot" and len(listed) == 2:
            return self.inner(self.value(listed[0]), self.value(listed[1]), atom)
        if atom in ("mean", "sum") and [*map(kind, leaves(bracket))][1:-1] == ["NAME"] and not scripts:  # of the rows
            if atom == "sum" and self.value(bracket) in self.words.whole:
                return nodes.SumOfEntries(self.value(bracket))
            whole = Total(Entry(self.value(bracket), index), index, count)
            return over(whole, count) if atom == "mean" else whole
        if atom in ("mean", "sum") and not scripts and "=" in leaves(bracket) and (mask := self._masked(listed[0])):
            whole, test = Total(SideBySide(*mask), index, count), mask[-1]
            return whole if atom == "sum" else over(whole, Total(test, index, count) if mask[1:] else count)
        if atom == "diagonal" and len(listed) > 1:
            return (
                Diagonal(self.value(bracket))
                if "dots" in map(spelled, listed)
                else nodes.BlockDiagonal(*map(self.value, listed))
            )
        if kind(atom) != "FUNC" or atom not in OF_MATRICES:
            return None
        inner = self.value(bracket)
        free = [each for each in free_indices(inner, self.words.symbols) if each.name not in self.indices]
        if atom == "diagonal" and len(free) == 1 and free[0].name in "in":  # diag(v_i)
            inner = Table(inner, free[0], self.size_of(inner, free[0], None))
        return OF_MATRICES[atom](inner)

    def _masked(self, part: Tree) -> list[sp.Expr]:
        """The factors of one observation in `g == k` or `y[g == k]`."""
        name, *rest = factors_of(part)
        if len(part.children) > 1:
            return [Indicator(self.condition([part]))]
        if len(rest) != 1 or kind(rest[0]) != "factor" or not is_bracket(mask := rest[0].children[0], "["):
            return []
        row = self.value(name)
        return [Entry(row, next(iter(self.words.sizes))), self.value(mask)] if row in self.words.observed else []

    def scripted(self, value: sp.Expr, scripts: Row) -> sp.Expr:
        text, is_below = (spelled(scripts[0]).strip("()"), kind(scripts[0]) == "sub") if scripts else ("", True)
        is_norm = value.is_Pow and value.exp is sp.S.Half and isinstance(value.base, SquaredNorm)
        text = NORMS.get(text, text) if is_norm and is_below else text
        if text in ("positive", "dagger"):
            value = nodes.PseudoInverse(value)
        elif not is_below and text in ("T", "'", "t", "-1", "-T"):
            value = Inverted(value) if text[0] == "-" else value
            value = value if text == "-1" else Turned(value)
        elif is_norm and is_below and text in ("1", "2"):
            value = AbsoluteNorm(*value.base.args) if text == "1" else value
        elif not is_below and text == "2" and (is_norm or isinstance(value, Bars)):
            value = value.base if is_norm else nodes.SquaredBars(*value.args)
        elif is_below and is_index(text):
            value = Pick(value, self.indices.get(text) or self.index(text))
        else:
            return super().scripted(value, scripts)
        return self.scripted(value, scripts[1:])

    def _sum(self, tree: Tree) -> sp.Expr:
        """A c or a C at the end is a constant."""
        *before, last = tree.children
        is_constant = before[-1:] == ["+"] and spelled(last) in ("c", "C") and spelled(last) not in self.own.given
        is_constant = is_constant and any("log" in leaves(part) or len(leaves(part)) > 9 for part in before)
        return add([*terms(super()._sum(Tree("sum", before[:-1]))), CONSTANT]) if is_constant else super()._sum(tree)

    def _bracket(self, tree: Tree) -> sp.Expr:
        listed, is_list = items(tree), is_bracket(tree, "(", "[", "matrix")
        texts = [*map(spelled, listed)]
        if is_list and "dots" in texts[1:]:
            body, size = dots.general_term(self, listed[: texts.index("dots")], listed[-1])
            return Table(Turned(body) if isinstance(body, Turned) else body, dots.DUMMY, size)
        if is_list and len(listed) > 1:
            return nodes.Listed(*map(self.value, listed))
        if is_bracket(tree, "set", "{") and ":" in tree.children:  # a set serves for its size
            tests = tree.children[tree.children.index(":") + 1 : -1]
            return series.counted(self, self.condition(tests), leaves(tree)[0])
        value = super()._bracket(tree)
        return Bars(*value.args) if is_bracket(tree, "|") else value
