"""Line breaking keeps every symbol, aligns chains, and measures as TeX does."""

import re
import subprocess

import pytest

import derive
from derive.algebra.printing.latex import LatexPrinter
from derive.notes.lines.latex import set_latex
from derive.notes.lines.measure import latex_atoms
from derive.notes.lines.text import columns, set_text

MODELS = [
    "x[i] ~ Bernoulli(theta); theta ~ Beta(beta_1, beta_0)",
    "t[i] ~ Censored(Normal(mu, sigma^2), observed=d[i])",
    "y[i] ~ Normal(a + b*x[i], sigma^2)",
]
SUM = " + ".join(f"a_{{{k}}}" for k in range(30))


@pytest.fixture(scope="module")
def formulas():
    derivations = map(derive.estimate, MODELS)
    return [LatexPrinter(d.order).show(line) for d in derivations for step in d.steps for line in step.lines]


def symbols(source):
    layout = r"\\(begin|end)\{aligned\}|\\(q?quad|times|left|right|Big[lr]|bigg[lr])(?![a-z])|\\\\|\{\}|[&\s]"
    return re.sub(layout, "", source)


def test_a_short_formula_is_left_alone():
    assert set_latex("a = b + c", 30).source == "a = b + c"


def test_a_chain_is_aligned_at_its_signs():
    rows = set_latex("f(x) = a + b + c + d + e = g + h + k + u + v", 16).source.split("\n")[1:-1]
    assert rows == [r"f(x) &= a + b + c + d + e \\", "&= g + h + k + u + v"]


def test_a_chain_in_the_terminal_is_aligned_too():
    assert set_text("θ̂(x) = a + b + c + d = e + f + g + h", 26) == ["θ̂(x) = a + b + c + d", "     = e + f + g + h"]


def test_a_sum_breaks_outside_its_brackets():
    rows = set_text("y = (a + b + c)(d + e) + (f + g + h)(i + j) + (k + l + m)(n + o)", 32)
    assert len(rows) == 3
    assert all(row.count("(") == row.count(")") and columns(row) <= 32 for row in rows)


@pytest.mark.parametrize("width", [24, 31])
def test_breaking_loses_nothing(formulas, width):
    assert any("aligned" in set_latex(source, width).source for source in formulas)
    for source in formulas:
        if max(atom.width for atom in latex_atoms(source)) < width - 2:
            assert symbols(set_latex(source, width).source) == symbols(source)


@pytest.mark.parametrize(
    ("source", "rewritten"),
    [
        (rf"y = \frac{{{SUM}}}{{n}}", rf"y = \frac{{1}}{{n}} ({SUM})"),
        (rf"y = \frac{{a - b}}{{{SUM}}}", rf"y = (a - b) ({SUM})^{{-1}}"),
        (rf"\boxed{{y = \sqrt{{{SUM}}}}}", rf"\boxed{{y = ({SUM})^{{1/2}}}}"),
    ],
)
def test_a_wide_fraction_or_root_is_opened(source, rewritten):
    formula = set_latex(source, 30)
    assert symbols(formula.source) == symbols(rewritten)
    assert formula.width <= 30


@pytest.mark.parametrize("width", range(8, 30, 2))
def test_a_denominator_of_sums_fits_any_width(width):
    sums = " + ".join([r"\sum_{i=1}^{n} x_i"] * 4)
    assert set_latex(rf"y = \frac{{a + b}}{{{sums}}}", width).width <= width


def test_widths_are_close_to_those_of_tex(formulas, program, tmp_path):
    broken = [each for source in formulas if (each := set_latex(source, 24)).width > 12]
    boxes = "".join(rf"\setbox0\hbox{{$\displaystyle {each.source}$}}\typeout{{W \the\wd0}}" + "\n" for each in broken)
    preamble = r"\documentclass{article}\usepackage{amsmath,amssymb}\begin{document}"
    (tmp_path / "w.tex").write_text(rf"{preamble}{boxes}\end{{document}}")
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "w.tex"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    true = [float(points) / 10 for points in re.findall(r"^W ([\d.]+)pt", log, re.MULTILINE)]
    ratios = [width / each.width for width, each in zip(true, broken, strict=True)]
    assert 0.6 < min(ratios) <= max(ratios) < 1.06, broken[ratios.index(max(ratios))].source
