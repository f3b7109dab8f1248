"""How much of the working the notes show."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import sympy as sp

from derive.algebra.nodes import Node
from derive.algebra.notation import DATA, Boxed, Chain, accented, call, chain, equals
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.layout import PRODUCT, Layout, Piece
from derive.inference.steps import Step, step
from derive.notes.numerals import Numeral
from derive.notes.sentences import sentences

THETA = sp.Symbol("theta")


class ArgMax(Node):
    """(objective, unknown)"""

    def printed(self, layout: Layout) -> Piece:
        objective, unknown = map(layout.show, self.args)
        if isinstance(layout, LatexPrinter):
            return rf"\operatorname*{{arg\,max}}_{{{unknown}}} {objective}", PRODUCT
        return f"argmax over {unknown} of {objective}", PRODUCT


def in_brief(steps: list[Step]) -> list[Step]:
    """No remarks, only the ends of each chain, and of each run of algebra only the equation that it reaches."""
    algebra = sentences()["brief"]["algebra"]
    kept = []
    for each, following in pairwise([*_without_remarks(steps), step("")]):
        if each.rule not in algebra or any(isinstance(line, Boxed) for line in each.lines):
            kept.append(replace(each, lines=tuple(map(_ends, each.lines))))
        else:
            kept.append(step("brief_algebra", *(() if following.rule in algebra else each.lines[-1:])))
    return kept


def _without_remarks(steps: list[Step]) -> Iterator[Step]:
    """A remark runs from the step that opens it to the next heading."""
    is_remark = False
    for each in steps:
        if each.rule in sentences()["headings"]:
            is_remark = each.rule in sentences()["remarks"]["rules"]
        if not is_remark:
            yield each


def _ends(line: sp.Basic) -> sp.Basic:
    """a = b = c -> a = c. A chain that ends in a number states an equation, and is left whole."""
    is_working = isinstance(line, Chain) and {sign.name for sign in line.args[1::2]} == {"="}
    return equals(line.args[0], line.args[-1]) if is_working and not line.args[-1].is_Number else line


def background() -> list[Step]:
    """The definitions that a first lecture opens with, for any unknown theta."""
    likelihood, prior, evidence = call("p", DATA, given=(THETA,)), call("p", THETA), call("p", DATA)
    posterior = call("p", THETA, given=(DATA,))
    mle, mode = (accented(THETA, "hat", tag) for tag in ("MLE", "MAP"))
    joint = chain(posterior, "=", likelihood * prior / evidence)
    steps = [
        step("about_mle", equals(mle, ArgMax(likelihood, THETA)), data=DATA, unknown=THETA),
        step("about_bayes", joint, prior=prior),
        step("about_map", equals(mode, ArgMax(posterior, THETA), ArgMax(likelihood * prior, THETA)), evidence=evidence),
    ]
    product, smallest = (Numeral.of(f"1e{power}") for power in (-400, -324))
    return [*steps, step("about_logs", product=product, smallest=smallest, total=sp.Integer(-921))]
