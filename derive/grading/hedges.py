"""Prose that withdraws, doubts or changes an answer, so that a right formula in it is not enough."""

import re

from derive.grading.reading.passages import Passage
from derive.grading.reading.spellings import OTHER_TAGS
from derive.grading.reading.statements import Side, Statement, Work
from derive.grading.reading.syntax import Unreadable, leaves
from derive.grading.verdict import Verdict, unreadable

DOUBTS = {"maybe", "possibly", "perhaps", "sure"}
CORRECTS = re.compile(r"\b(ignore|edit|correction|meant|sorry|scratch|wait|actually)\b.*\b(is|be|meant|:|,)$")
CONCLUDES = re.compile(r"(^|\b(so|thus|hence|then) )((the|my) )?(final )?(?P<name>mle|map|answer)( estimate)? (is|:)$")
CHANGES = re.compile(
    r"^(plus|minus|times|divided|multiplied|squared)\b"
    r"|\b(over\b.*\bonly|only over|in place of|replac\w+|except that|excluding|but with"
    r"|after (add|subtract|divid|multipl|remov|dropp)\w+)\b"
)
ESTIMATE = r"(mle|map|maximum|maximi[sz]er|estimat(e|or))s?"
DENIES = re.compile(
    rf"\b{ESTIMATE}( \S+){{0,4}}? (does not|doesn't|do not|don't) exist"
    rf"|\b(there is|there's|there are|has|have|exists) no (finite )?{ESTIMATE}|\bno (finite )?{ESTIMATE} exists?"
)
LIMITS = re.compile(r"\b(if|when|unless|where|case|may|might|closed|explicit|analytic\w*|formula|interior|inside)\b")
# In a sentence with one of these, an equation may be about another estimator or a special case.
REMARKS = {"if", "when", "unbiased", "compare", "compared", "limit", "tends", "recover", "recovers", "reduces", "case"}
REMARKS |= {"start", "starting", "initialise", "initialize", "would", "note", "whereas", "unlike", "large", "small"}
REMARK_TAGS = {tag.lower() for tag in OTHER_TAGS - {"mean", "new", "old"}}
OF_THE_MLE = {"mle", "ml", "ols", "ordinary", "without"}


def is_remark(side: Side, sentence: set[str], has_prior: bool) -> bool:
    marks = {leaf.lower() for leaf in leaves(side.tree)}
    is_of_mle = has_prior and bool((sentence | marks) & OF_THE_MLE) and "map" not in sentence | marks
    return is_of_mle or bool(sentence & REMARKS or marks & REMARK_TAGS)


def denial(text: str) -> int | None:
    """The line of a sentence which says, of all data, that there is no estimate."""
    for sentence in re.finditer(r"[^.\n]+", text):
        words = " ".join(sentence[0].lower().replace("’", "'").split())
        if DENIES.search(words) and not LIMITS.search(words):
            return text.count("\n", 0, sentence.start()) + 1
    return None


def is_alternative(formula: Passage) -> bool:
    """`or B`, `or perhaps B`, or `if that is wrong, then B`."""
    words = formula.words
    is_fallback = "if" in words and "wrong" in words
    return is_fallback or bool({"or", "alternatively"} & set(words)) and len(words) <= 3 + bool(DOUBTS & set(words))


def replaces(formula: Passage, has_prior: bool) -> bool:
    """`Sorry, it should be B`, or `so the MLE is B`."""
    sentence = " ".join(formula.words)
    concludes = CONCLUDES.search(sentence)
    return bool(CORRECTS.search(sentence) or concludes and not (has_prior and concludes["name"] == "mle"))


def qualified(work: Work, results: list[Statement]) -> Verdict | None:
    """The verdict, if the rest of a sentence that gives a result takes it back or changes it."""
    for formula in (each.formula for each in results):
        rest = re.split(r"\.(?!\d)|\n", work.text[formula.tokens[-1].end_pos :], maxsplit=1)[0]
        words = re.findall(r"(?<![\\a-z])[a-z]+", rest.lower())
        if "or" in words[:2] and DOUBTS & set(words):
            return Verdict("incorrect", "several-answers", formula.line)
        if CHANGES.search(" ".join(words)):
            problem = "the words after this formula change it; write that as a formula"
            return unreadable(work.text, Unreadable(problem, formula.tokens[-1]))
    return None


def restates(work: Work) -> bool:
    """`It is the value that maximises ...`, and no equation."""
    has_equations = any(len(each.sides) > 1 for each in work.statements) or work.asides
    return not has_equations and bool(re.search(r"value (of )?(that|which) maximi[sz]es", " ".join(work.words)))
