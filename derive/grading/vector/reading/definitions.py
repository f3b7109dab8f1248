"""A student's own arrays and functions, defined by a formula or in words."""

from typing import NamedTuple

import sympy as sp
from lark import Token, Tree

from derive.algebra.indexed.nodes import Table, over
from derive.algebra.nodes import Entry
from derive.grading.matrices import MAX_INDICES, Inverted, free_indices, sized
from derive.grading.nodes import Opaque, holds
from derive.grading.reading.definitions import Definitions
from derive.grading.reading.names import Dressed, dressed
from derive.grading.reading.passages import Formula
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, items, kind, leaves, opened, spelled
from derive.grading.reading.vocabulary import is_index
from derive.grading.vector.reading.labels import LETTERS
from derive.grading.vector.reading.phrases import described
from derive.grading.vector.reading.reader import VectorReader
from derive.grading.vector.reading.vocabulary import VectorVocabulary

MAX_BODY = 80  # signs in a function, which is read again at each use


class Array(NamedTuple):
    definition: sp.Expr
    rank: int  # how many indices its left side has
    line: int


class VectorDefinitions(Definitions):
    POWERS = (*Definitions.POWERS, ["-1"])
    words: VectorVocabulary
    reader: VectorReader

    def __init__(self, words: VectorVocabulary, names_unknown: bool) -> None:
        self.arrays: dict[sp.Symbol, Array] = {}
        self.phrases: dict[str, list[str]] = {}  # key -> the words that describe it
        self.subscripts: set[str] = set()  # all that the text uses, and their letters
        super().__init__(words, names_unknown)
        self.reader = VectorReader(words=words, defined=self.meaning, own=self)

    def consider(self, formula: Formula, chain: Tree, following: list[Formula]) -> bool:
        self.subscripts |= {text for node in chain.find_data("sub") for text in (spelled(node), *leaves(node))}
        self.subscripts |= {"t+1"} & {spelled(node) for node in chain.find_data("sup")}
        first, *rest = chain.children
        atom, scripts = opened((row := factors_of(first))[0])
        if kind(atom) != "NAME" or not rest:
            return super().consider(formula, chain, following)
        if rest[0] == "in" and "partial" in leaves(rest[1]):  # a subgradient
            return self.offer(Tree("chain", [first, Token("REL", "="), *rest[1:]]))
        is_conditional = bool({"if", "when"} & set(formula.trail[:3])) and spelled(rest[-1])[:4] != "sign"
        if is_conditional and len(row) == 1 and spelled(rest[-1]) == "1":
            self.describe(dressed(atom, scripts), ["one-hot"])
        is_at_a_kink = "so" in formula.lead and "sign" in formula.tokens  # w_j != 0, so g_j = -lambda sign(w_j)
        is_at_a_kink |= formula.tokens[0] == "cases"
        return not (is_conditional or is_at_a_kink) and super().consider(formula, chain, following)

    def describe(self, name: Dressed, words: list[str]) -> None:
        is_free = name.base not in self.words.own or name.base == "n" and name.subscript
        if is_free and words and all(map(is_index, name.subscript)) and self.described(name.key, words) is not None:
            self.phrases.setdefault(name.key, words)

    def described(self, key: str, words: list[str]) -> sp.Expr | None:
        """A matrix `with the rows z_i` is the student's own z."""
        if {"rows", "supT"} & set(words) and f"{key.lower()}_i" in self.given:
            return self.whole(f"{key.lower()}_i")
        return described(words, len(key.partition("_")[2]), self.words.customary)

    def whole(self, key: str) -> sp.Expr | None:
        value = self.meaning(key)
        return value.base if isinstance(value, Entry) else value

    def name_of(self, atom: Token, scripts: list[Part]) -> Dressed:
        name = dressed(atom, scripts)
        if [spelled(each) for each in name.others] == ["(i)"]:
            name.subscript, name.others = f"i{name.subscript}", []
        return name

    def is_label(self, name: Dressed, side: Part) -> bool:
        """L_i may be a length."""
        is_named = name.base in LETTERS or super().is_label(name, side)
        return is_named and (name.subscript != "i" or self._is_moving(side))

    def _is_moving(self, side: Part) -> bool:
        return any(self.words.own.get(leaf) in self.words.moving for leaf in leaves(side))

    def offer_function(self, atom: Token, scripts: list[Part], head: Tree, body: Part) -> None:
        """g(z) = ..., as against an objective Q(w), a density p(x | w) or a product A_k(1 - p)."""
        rows = [factors_of(item) for item in items(head)]
        if "'" in map(spelled, scripts) or any(len(row) > 1 or is_bracket(row[0].children[0], "(") for row in rows):
            return
        self.values[f"{atom}()"] = sp.S.One
        letter = str(opened(rows[0][0])[0])
        meant = self.words.own.get(letter, self.words.customary.get(letter))
        is_plain = all(kind(opened(row[0])[0]) == "NAME" for row in rows) and "|" not in head.children
        is_curve = meant in self.words.moving or letter in ("theta", "beta") or atom in (*LETTERS, "p", "P")
        if is_plain and not is_curve and len(leaves(body)) < MAX_BODY and letter not in self.given:
            self.reader.functions.setdefault(atom, (head, body))

    def is_free(self, name: Dressed, side: Part) -> bool:
        """Not c_i = k, nor the equation N_k = lambda theta_k, nor a case such as N_k = 0."""
        words, is_numbered = self.words, name.subscript.isdigit()
        is_taken = name.base in words.own and name.base != "n" and not name.accents and name.key not in words.customary
        if is_taken and not (is_numbered and words.own[name.base] not in words.moving):
            return False
        is_statistic = name.key in self.phrases or name.base in "nN" or "bar" in name.accents
        if is_statistic and self._is_moving(side):
            return False
        return not (name.subscript.isalpha() and spelled(side) == "0") and super().is_free(name, side)

    def read(self, key: str, source: str, sides: list[Part]) -> sp.Expr:
        """A name of its own, so that it can be indexed, differentiated in, and worked out once."""
        reader = self.reader
        value = next((each for each in map(reader.value, sides) if not holds(each, Opaque)), None)
        value = reader.value(sides[0]) if value is None else value
        value = Inverted(value) if self.given[source][1] == "-1" else value
        base, *rest = key.split("_")
        letters = [*map(reader.index, rest[0])] if rest and rest[0] not in ("hat", "bar", "tilde") else []
        free = free_indices(value, self.words.symbols)
        written = letters if all(each in free or each in self.words.sizes for each in letters) else []
        indices = list(dict.fromkeys([*written, *free]))
        if len(indices) > MAX_INDICES:
            raise Unreadable(f"this has more than {MAX_INDICES} indices", sides[0])
        definition = over(Table, sized(value), *((index, reader.size_of(value, index, None)) for index in indices))
        name = self.add(
            "_".join([base, *rest[1:]]) if written else key,
            Array(definition, len(written), leaves(sides[-1])[0].line or 1),
        )
        return Entry(name, *indices) if indices else name

    def add(self, name: str, array: Array) -> sp.Symbol:
        known = (old for old, each in self.arrays.items() if (old.name, each) == (name, array))
        symbol = next(known, None) or sp.Dummy(name)
        self.arrays[symbol] = array
        return symbol
