"""The student's own names: `let S = ...`, before or after their use."""

import sympy as sp
from lark import Token, Tree

from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.grading.nodes import holds, power
from derive.grading.reading.calls import CURVES
from derive.grading.reading.descriptions import description, ends_in_words
from derive.grading.reading.names import ESTIMATORS, Dressed, dressed
from derive.grading.reading.passages import Formula
from derive.grading.reading.reader import Reader
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, kind, leaves, opened, spelled
from derive.grading.reading.vocabulary import Vocabulary, key_of

MAX_CHAIN = 8
CONDITIONAL = {"if", "when", "whenever", "for", "provided", "unless", "assuming"}


class Definitions:
    """Each is read when it is first used. The first that the text gives for a name holds."""

    POWERS: tuple[list[str], ...] = ([], ["2"])

    def __init__(self, words: Vocabulary, names_unknown: bool) -> None:
        self.words, self.reader = words, Reader(words, self.meaning, names_unknown=names_unknown)
        self.given: dict[str, tuple[list[Part], str]] = {}  # key -> the right sides, and which power of it they are
        self.values: dict[str, sp.Expr | None] = {}
        self.arrays: dict = {}
        self.pending: list[str] = []

    def consider(self, formula: Formula, chain: Tree, following: list[Formula]) -> bool:
        """Whether the chain is a definition. A name that the prose describes is noted too."""
        atom, scripts = opened((row := factors_of(chain.children[0]))[0])
        if kind(atom) == "NAME" and len(row) == 1 and (words := description(formula, chain, following)):
            self.describe(dressed(atom, scripts), words)
        return not (CONDITIONAL & set(formula.words[-1:]) or ends_in_words(formula, chain)) and self.offer(chain)

    def describe(self, name: Dressed, words: list[str]) -> None:
        counted = [self.words.phrases[word] for word in words[:7] if word in self.words.phrases]
        if counted and "number" in words[:4] and name.key not in self.words.own:
            self.values.setdefault(name.key, counted[0])

    def offer(self, chain: Tree) -> bool:
        first, *rest = chain.children
        atom, scripts = opened((row := factors_of(first))[0])
        if rest[:1] != ["="] or kind(atom) != "NAME":
            return False
        if len(row) == 2 and is_bracket(row[1].children[0], "("):
            self.offer_function(atom, scripts, row[1].children[0], rest[-1])
        name = self.name_of(atom, scripts)
        powers = [spelled(each) for each in name.others if "'" not in spelled(each)]
        if len(row) > 1 or self.is_label(name, rest[1]) or powers not in self.POWERS or (powers and name.accents):
            return False
        if is_free := self.is_free(name, rest[1]):
            count = next((at for at, sign in enumerate(rest[::2]) if sign != "="), len(rest))
            self.given[name.own_key] = rest[1::2][:count], "".join(powers)
        return is_free

    def offer_function(self, atom: Token, scripts: list[Part], head: Tree, body: Part) -> None:
        """Q(a, b) = ..., which may later be written Q."""
        if not scripts or spelled(scripts[0]) == "'":
            self.values[atom + "'" * len(scripts[:1]) + "()"] = sp.S.One

    def name_of(self, atom: Token, scripts: list[Part]) -> Dressed:
        return dressed(atom, scripts)

    def is_label(self, name: Dressed, side: Part) -> bool:
        return name.base in CURVES or name.base in ESTIMATORS or name.base == "psi" and "Gamma" in leaves(side)

    def is_free(self, name: Dressed, side: Part) -> bool:
        words = self.words
        plain = key_of(f"{name.base}_{name.subscript}")
        is_square = name.subscript == "2" and name.base in words.own
        if name.own_key in words.own or name.own_key in self.given or is_square:
            return False
        if name.tag or {"hat", "tilde"} & set(name.accents):  # an estimate, unless the letter is a known one
            meant = words.own.get(plain, words.own.get(name.base))
            return name.base in words.data if meant is None else not symbols_in(meant) & words.hats.keys()
        return name.base not in words.data or bool(name.accents) or (not name.subscript and "sum" in leaves(side))

    def read(self, key: str, source: str, sides: list[Part]) -> sp.Expr:
        return self.reader.within({"i": sp.Symbol(key[-1])} if source != key else {}).value(sides[0])

    def meaning(self, key: str) -> sp.Expr | None:
        """What is defined for y_i holds for y_j too."""
        source = key if key in self.given or key[-2:] not in ("_j", "_k") else f"{key[:-1]}i"
        if key not in self.values and source in self.given and key not in self.pending:
            sides, exponent = self.given[source]
            if len(self.pending) >= MAX_CHAIN:
                raise Unreadable("too many definitions rest on one another", leaves(sides[0])[0])
            self.pending.append(key)
            try:
                value = self.read(key, source, sides)
            finally:
                self.pending.pop()
            # `x_bar = 4.2` states a value; it does not give x_bar a new meaning.
            is_usual = key in self.words.customary or key.split("_")[0] in self.words.data
            is_kept = not is_usual or self.words.has_vectors or key in ("s", "S", "N") or holds(value, Reduction, Entry)
            self.values[key] = None if not is_kept else power(value, sp.S.Half) if exponent == "2" else value
        return self.values.get(key)
