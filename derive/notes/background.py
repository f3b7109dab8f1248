"""What full notes open with: the two estimates defined, and why logarithms are taken."""

import sympy as sp

from derive.algebra.nodes import Node
from derive.algebra.notation import DATA, accented, call, chain, equals
from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.layout import PRODUCT, Layout, Piece
from derive.inference.claims import Cited
from derive.inference.steps import Step, step
from derive.notes.numerals import Numeral

THETA = sp.Symbol("theta")


class ArgMax(Node):
    """(objective, unknown)"""

    def printed(self, layout: Layout) -> Piece:
        objective, unknown = map(layout.show, self.args)
        if isinstance(layout, LatexPrinter):
            return rf"\operatorname*{{arg\,max}}_{{{unknown}}} {objective}", PRODUCT
        return f"argmax over {unknown} of {objective}", PRODUCT


def background() -> list[Step]:
    """The definitions that a first lecture opens with, for any unknown theta."""
    likelihood, prior, evidence = call("p", DATA, given=(THETA,)), call("p", THETA), call("p", DATA)
    posterior = call("p", THETA, given=(DATA,))
    mle, mode = (accented(THETA, "hat", tag) for tag in ("MLE", "MAP"))
    joint = chain(posterior, "=", likelihood * prior / evidence)
    steps = [
        step("about_mle", Cited(equals(mle, ArgMax(likelihood, THETA))), data=DATA, unknown=THETA),
        step("about_bayes", Cited(joint), prior=prior),
        step(
            "about_map",
            Cited(equals(mode, ArgMax(posterior, THETA), ArgMax(likelihood * prior, THETA))),
            evidence=evidence,
        ),
    ]
    product, smallest = (Numeral.of(f"1e{power}") for power in (-400, -324))
    return [*steps, step("about_logs", product=product, smallest=smallest, total=sp.Integer(-921))]
