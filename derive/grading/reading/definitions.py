"""The student's own names: `let S = ...`, before or after their use."""

import sympy as sp
from lark import Tree

from derive.algebra.nodes import Entry, Reduction, symbols_in
from derive.grading.nodes import holds, power
from derive.grading.reading.calls import CURVES
from derive.grading.reading.names import ESTIMATORS, Dressed, dressed
from derive.grading.reading.reader import Reader
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, kind, leaves, opened, spelled
from derive.grading.reading.vocabulary import Vocabulary, key_of

MAX_CHAIN = 8


class Definitions:
    """Each is read when it is first used. The first that the text gives for a name holds."""

    def __init__(self, words: Vocabulary, reader: type[Reader], names_unknown: bool) -> None:
        self.words, self.reader = words, reader(words, self.meaning, names_unknown=names_unknown)
        self.given: dict[str, tuple[Part, bool]] = {}  # key -> the right side, and whether it is the name's square
        self.values: dict[str, sp.Expr | None] = {}
        self.pending: list[str] = []

    def offer(self, chain: Tree) -> bool:
        """Take the chain as a definition, if it is one."""
        first, *rest = chain.children
        row = factors_of(first)
        atom, scripts = opened(row[0])
        if (
            rest[:1] == ["="]
            and len(row) == 2
            and kind(atom) == "NAME"
            and not scripts
            and is_bracket(row[1].children[0], "(")
        ):
            self.values[f"{atom}()"] = sp.S.One  # Q(a, b) = ..., which may later be written Q
        if rest[:1] != ["="] or len(row) > 1 or kind(atom) != "NAME" or atom in CURVES or atom in ESTIMATORS:
            return False
        name = dressed(atom, scripts)
        powers = [spelled(each) for each in name.others if "'" not in spelled(each)]
        if powers not in ([], ["2"]) or (powers and name.accents) or not self._is_free(name, rest[1]):
            return False
        self.given[name.own_key] = rest[1], bool(powers)
        return True

    def _is_free(self, name: Dressed, side: Part) -> bool:
        words = self.words
        plain = key_of(f"{name.base}_{name.subscript}")
        if (
            name.own_key in words.own
            or name.own_key in self.given
            or (name.subscript == "2" and name.base in words.own)
        ):
            return False
        if (
            words.has_vectors
            and name.base in words.own
            and name.base != "n"
            and not name.accents
            and plain not in words.customary
        ):
            return False  # c_i = k
        if name.tag or {"hat", "tilde"} & set(name.accents):  # an estimate, unless the letter is a known one
            meant = words.own.get(plain, words.own.get(name.base))
            return name.base in words.data if meant is None else not symbols_in(meant) & words.hats.keys()
        return name.base not in words.data or bool(name.accents) or (not name.subscript and "sum" in leaves(side))

    def offer_phrase(self, key: str, value: sp.Expr) -> None:
        if key not in self.words.own:
            self.values.setdefault(key, value)

    def meaning(self, key: str) -> sp.Expr | None:
        """What is defined for y_i holds for y_j too."""
        source = key if key in self.given or key[-2:] not in ("_j", "_k") else f"{key[:-1]}i"
        if key not in self.values and source in self.given and key not in self.pending:
            side, is_square = self.given[source]
            if len(self.pending) >= MAX_CHAIN:
                raise Unreadable("too many definitions rest on one another", leaves(side)[0])
            self.pending.append(key)
            try:
                value = self.reader.within({"i": sp.Symbol(key[-1])} if source != key else {}).value(side)
            finally:
                self.pending.pop()
            # `x_bar = 4.2` states a value; it does not give x_bar a new meaning.
            is_usual = key in self.words.customary or key.split("_")[0] in self.words.data
            is_kept = not is_usual or self.words.has_vectors or key in ("s", "S", "N") or holds(value, Reduction, Entry)
            self.values[key] = None if not is_kept else power(value, sp.S.Half) if is_square else value
        return self.values.get(key)
