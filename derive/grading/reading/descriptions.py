"""The words in which a text says what a name is: `k is the number of heads`, or `let m_k count category k`."""

from collections.abc import Mapping
from itertools import takewhile

import sympy as sp
from lark import Tree

from derive.grading.reading.passages import SOFT, Passage
from derive.grading.reading.syntax import leaves

NOUNS = ("number", "count", "total", "sum", "mean", "size", "vocabulary", "design", "average")
VERBS = ("is", "be", "denotes", "denote", "the", "for", "times", "has", "have", "with", "counts", "stack", "stacks")
COUNTS = {"number", "count", "counts", "many", "often", "times", "size", "sizes", "frequency"}
SIZES = {
    "n": {"observations", "examples", "samples", "documents", "points"},
    "K": {"classes", "categories", "groups"},
    "V": {"words", "vocabulary"},
    "d": {"features", "dimensions", "covariates", "regressors", "predictors"},
}
# With one of these, it is something else.
CHANGES = {"not", "without", "other", "others", "except", "fraction", "proportion", "share", "relative", "prior"}
CHANGES |= {"squared", "squares", "log", "logs", "weighted", "centred", "centered", "ones", "pseudo", "smoothed"}
CHANGES |= {"columns"}


def ends_in_words(formula: Passage, chain: Tree) -> bool:
    """`n_k = number of ...` is no formula."""
    is_word = len(chain.children) == 3 and formula.tokens[-1] in NOUNS and formula.tokens[-2] == "="
    return (
        is_word
        and formula.trail[:1] in (["of"], ["in"], ["the"], ["count"], ["number"], ["size"], ["matrix"])
        and "hat" not in formula.tokens
    )


def description(formula: Passage, chain: Tree, following: list[Passage]) -> list[str]:
    """To the end of the clause. A formula within it gives its last two signs."""
    trail = [*formula.trail, *(word for each in following for word in ("".join(each.tokens[-2:]), *each.trail))]
    trail = [word for word in trail if word not in SOFT - {"\n"}]
    words = list(takewhile(lambda word: word not in ("stop", ";", "\n", ",", "and"), trail[trail[:1] == [","] :]))
    if ends_in_words(formula, chain):
        return [str(leaves(chain)[-1]), *words]
    if len(chain.children) > 1 or formula.lead[-1:] in ([","], ["and"]) and words[:1] in (["be"], ["denote"]):
        return []  # the last of a list
    return words if words[:1] and words[0] in VERBS else formula.words[-2:]


def described(words: list[str], rank: int, customary: Mapping[str, sp.Expr]) -> sp.Expr | None:
    """The statistic with that many indices which the words name, if there is just one."""
    said = set(words)
    if said & {"one-hot", "hot"} and rank in (0, 2):
        return customary.get("#onehot")
    if said & CHANGES:
        return None
    is_matrix = "matrix" in said or words == ["rows", "of"]
    if not rank and is_matrix and said & {"design", "rows", "supT"}:  # or one ends in x_i^T
        return customary.get("X")
    if not rank:
        found = [name for name, nouns in SIZES.items() if said & nouns and not said & {"in", "with", "whose", "where"}]
        return customary.get(found[0]) if len(found) == 1 and said & COUNTS else None
    if said & COUNTS:
        of_binary = "#zeros" if said & {"=0", "0", "zero", "zeros", "absent", "off"} else "#total"
        return customary.get(f"N[{rank}]", customary.get(of_binary) if rank == 2 else None)
    kinds = [kind for kind, nouns in (("#total", {"total", "sum"}), ("#mean", {"mean", "average"})) if said & nouns]
    return customary.get(kinds[0]) if len(kinds) == 1 and "i" not in said else None
