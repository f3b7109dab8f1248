"""LaTeX as atoms, with the room in ems that each takes in Computer Modern."""

import re

from derive.notes.lines.atoms import Atom, Kind, height_of, width_of

TOKEN = re.compile(
    r"\s*(\\(?:left|right|middle)(?![a-z])(?:\\[A-Za-z]+|\\?.)|\\(?:begin|end)\{\w+\}|\\[A-Za-z]+\*?|\\.|\S)"
)
SCRIPT = 0.82  # the size of a subscript


def _table(*rows: tuple[str, float, Kind]) -> dict[str, tuple[float, Kind]]:
    return {token: (width, kind) for tokens, width, kind in rows for token in tokens.split()}


GLYPHS = _table(
    (r"i j l t ! ' . | \ell \, \! \;", 0.33, Kind.PLAIN),
    (r"0 1 2 3 4 5 6 7 8 9 / b c e g o r s z I \theta \epsilon \|", 0.5, Kind.PLAIN),
    (r"m w \infty \top \times \cdot \odot \quad", 0.9, Kind.PLAIN),
    (r"M N W \dots \ldots \cdots", 1.15, Kind.PLAIN),
    (r"= < > \le \ge \ne \sim \propto \approx \in \succ \succeq", 0.78, Kind.SIGN),
    (r"\leftarrow \to", 1.0, Kind.SIGN),
    (r"\implies \iff", 2.9, Kind.LINK),
    (r"+ - \pm", 0.78, Kind.TERM),
    (r"( [ \{ \lfloor \lceil \lvert \lVert \langle", 0.42, Kind.OPEN),
    (r") ] \} \rfloor \rceil \rvert \rVert \rangle", 0.42, Kind.CLOSE),
    (r", ; \mid", 0.35, Kind.COMMA),
    (r"\qquad", 2.0, Kind.APART),
    (r"\ln \nabla", 0.9, Kind.PREFIX),
    (r"\log \exp \sin \cos \det \int", 1.5, Kind.PREFIX),
    (r"\sum \prod", 1.3, Kind.PREFIX),
    (r"\max \min", 1.85, Kind.PREFIX),
    (r"\arctan", 2.8, Kind.PREFIX),
)
SPACING = {Kind.SIGN: 0.56, Kind.TERM: 0.44, Kind.COMMA: 0.17, Kind.PREFIX: 0.33}
STACKED = {r"\sum", r"\prod", r"\max", r"\min", r"\operatorname*"}  # their limits stand above and below
AROUND = {r"\sqrt": 1.0, r"\boxed": 0.7}  # what each adds to the width of its argument
STYLE = re.compile(r"\\(hat|bar|tilde|widehat|overline|boldsymbol|math[a-z]+)")  # as wide as its argument
NEEDS_OPERAND = (Kind.SIGN, Kind.TERM, Kind.OPEN, Kind.COMMA, Kind.APART, Kind.LINK, Kind.PREFIX)


def latex_atoms(source: str) -> list[Atom]:
    return _Reader(source).row(small=False)


class _Reader:
    def __init__(self, source: str) -> None:
        matches = list(TOKEN.finditer(source))
        self.source, self.at = source, 0
        self.nested = 0  # in how many fractions and grids; there, limits stand beside a sum
        self.tokens = [*(match[1] for match in matches), "", ""]
        self.starts = [*(match.start() for match in matches), len(source), len(source)]

    def row(self, small: bool) -> list[Atom]:
        """Up to the end of the group or of the cell."""
        atoms: list[Atom] = []
        while (token := self.tokens[self.at]) not in ("", "}", "&", r"\\") and not token.startswith(r"\end{"):
            start = self.starts[self.at]
            atom = self._nucleus(small)
            if atom.kind is Kind.TERM and (not atoms or atoms[-1].kind in NEEDS_OPERAND):
                atom.kind = Kind.PREFIX
            elif not small:
                atom.width += SPACING.get(atom.kind, 0)
            if self.tokens[self.at] in ("^", "_"):
                self._add_scripts(atom, stacked=token in STACKED and not (small or self.nested))
            atom.text = self.source[start : self.starts[self.at]]
            atoms.append(atom)
        return atoms

    def _add_scripts(self, atom: Atom, stacked: bool) -> None:
        widest = 0.0
        while self.tokens[self.at] in ("^", "_"):
            self.at += 1
            widest = max(widest, SCRIPT * self._nucleus(small=True).width)
        atom.width = max(atom.width, widest + 0.33) if stacked else atom.width + widest + 0.05
        atom.height = 2.9 if stacked else atom.height + 0.15

    def _nucleus(self, small: bool) -> Atom:
        token = self.tokens[self.at]
        self.at += 1
        if token in GLYPHS:
            return Atom(token, *GLYPHS[token])
        if token == "{":
            start, inner = self.starts[self.at], self.row(small)
            self.at += 1
            return Atom(self.source[start : self.starts[self.at - 1]], width_of(inner), height=height_of(inner))
        if len(token) == 1:
            return Atom(token, 1.0 if ord(token) > 0x2E80 else 0.82 if token.isupper() else 0.57)
        return self._command(token, small)

    def _command(self, token: str, small: bool) -> Atom:
        if STYLE.fullmatch(token):
            return self._nucleus(small)
        if token in (r"\frac", r"\binom"):
            self.nested += 1
            top, bottom = self._nucleus(small), self._nucleus(small)
            self.nested -= 1
            width = max(top.width, bottom.width) + (0.24 if token == r"\frac" else 1.5)
            return Atom(token, width, height=1 + 0.55 * (top.height + bottom.height), parts=(top.text, bottom.text))
        if token in AROUND:
            inner = self._nucleus(small)
            return Atom(token, inner.width + AROUND[token], height=inner.height + 0.5, parts=(inner.text,))
        if token == r"\text":
            words = self._nucleus(small=True)
            kind = Kind.LINK if words.text in (" and ", " or ") else Kind.PLAIN
            return Atom(token, words.width + 0.33 * words.text.count(" "), kind)
        if token.startswith(r"\operatorname"):
            return Atom(token, self._nucleus(small).width, Kind.PREFIX)
        if token.startswith((r"\left", r"\right")):
            return Atom(token, 0.9, Kind.OPEN if token[1] == "l" else Kind.CLOSE)
        return self._grid(token) if token.startswith(r"\begin{") else Atom(token, 0.78 if token[1].isupper() else 0.6)

    def _grid(self, opening: str) -> Atom:
        if opening == r"\begin{array}":
            self._nucleus(small=True)
        self.nested += 1
        rows = [[self.row(small=False)]]
        while (token := self.tokens[self.at]) in ("&", r"\\"):
            self.at += 1
            rows += [[]] if token != "&" else []
            rows[-1].append(self.row(small=False))
        self.at, self.nested = self.at + 1, self.nested - 1
        columns = range(max(map(len, rows)))
        width = sum(1 + max(width_of(row[at]) for row in rows if at < len(row)) for at in columns)
        return Atom(opening, width + 0.5, height=sum(0.4 + max(map(height_of, row)) for row in rows))
