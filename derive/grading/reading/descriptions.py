"""The words in which a text says what a name is: `k is the number of heads`."""

from itertools import takewhile

from lark import Tree

from derive.grading.reading.passages import SOFT, Formula
from derive.grading.reading.syntax import leaves

NOUNS = ("number", "count", "total", "sum", "mean", "size", "vocabulary", "design", "average")
VERBS = ("is", "be", "denotes", "denote", "the", "for", "times", "has", "have", "with", "counts", "stack", "stacks")


def ends_in_words(formula: Formula, chain: Tree) -> bool:
    """`n_k = number of ...` is no formula."""
    is_word = len(chain.children) == 3 and formula.tokens[-1] in NOUNS and formula.tokens[-2] == "="
    return (
        is_word
        and formula.trail[:1] in (["of"], ["in"], ["the"], ["count"], ["number"], ["size"], ["matrix"])
        and "hat" not in formula.tokens
    )


def description(formula: Formula, chain: Tree, following: list[Formula]) -> list[str]:
    """To the end of the clause. A formula within it gives its last two signs."""
    trail = [*formula.trail, *(word for each in following for word in ("".join(each.tokens[-2:]), *each.trail))]
    trail = [word for word in trail if word not in SOFT - {"\n"}]
    words = list(takewhile(lambda word: word not in ("stop", ";", "\n", ",", "and"), trail[trail[:1] == [","] :]))
    if ends_in_words(formula, chain):
        return [str(leaves(chain)[-1]), *words]
    if len(chain.children) > 1 or formula.lead[-1:] in ([","], ["and"]) and words[:1] in (["be"], ["denote"]):
        return []  # the last of a list
    return words if words[:1] and words[0] in VERBS else formula.words[-2:]
