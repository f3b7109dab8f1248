"""The look that all figures share."""

from collections.abc import Callable
from io import BytesIO
from typing import Any

import sympy as sp

from derive.algebra.printing.latex import LatexPrinter
from derive.algebra.printing.text import TextPrinter
from derive.inference.steps import Step, step
from derive.notes.document import Notation, Picture
from derive.notes.extras import extra

# Colours that colour-blind readers tell apart; the dashes do the same on paper.
STYLES = {
    "prior": {"color": "#009E73", "linestyle": ":"},
    "mle": {"color": "#0072B2", "linestyle": "--"},
    "map": {"color": "#D55E00", "linestyle": "-"},
}
DATA_COLOUR = "#999999"
SETTINGS = {
    "font.size": 10,
    "font.family": "serif",
    "mathtext.fontset": "cm",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.usetex": False,
    "svg.hashsalt": "derive",
}
UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}


class Canvas:
    def __init__(self, notation: Notation) -> None:
        self.matplotlib = extra("matplotlib", "plot")
        self.latex, self.text = (kind(notation.order, notation.names) for kind in (LatexPrinter, TextPrinter))

    def label(self, formula: sp.Basic) -> str:
        """Matplotlib reads a part of LaTeX, which does not cover names in other languages."""
        source = self.latex.show(formula)
        return self.text.show(formula).replace("$", r"\$") if r"\text" in source else f"${source}$"

    def figure(self, rule: str, paint: Callable[[Any], None], **details: Any) -> Step:
        """`rule` names the caption, and `paint` draws on the axes once the kind of file is known."""

        def draw(kind: str) -> bytes:
            from matplotlib.figure import Figure

            with self.matplotlib.rc_context(SETTINGS):
                figure, file = Figure(figsize=(5.2, 3.0), layout="constrained"), BytesIO()
                axes = figure.subplots()
                paint(axes)
                if names := axes.get_legend_handles_labels()[1]:
                    figure.legend(loc="outside upper center", ncols=len(names), columnspacing=1.2, handletextpad=0.4)
                figure.savefig(file, format=kind, dpi=130, metadata=UNDATED.get(kind))
            return file.getvalue()

        return step(rule, picture=Picture(rule.removeprefix("figure_"), draw), **details)
