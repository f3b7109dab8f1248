"""A LaTeX formula set to a given width."""

from dataclasses import replace
from typing import NamedTuple

from derive.notes.lines.atoms import Atom, Kind, height_of, text_of, width_of
from derive.notes.lines.breaking import Room, Row, break_into_rows
from derive.notes.lines.measure import AROUND, latex_atoms

INDENT = 1.1
ROW_GAP = 0.5


class Formula(NamedTuple):
    source: str
    width: float  # estimated, in ems; above the width asked for if no break was enough
    height: float


def set_latex(source: str, width: float) -> Formula:
    atoms = latex_atoms(source)
    if width_of(atoms) <= width:
        return Formula(source, width_of(atoms), height_of(atoms))
    if len(atoms) == 1 and source.startswith(r"\boxed"):
        inner = set_latex(atoms[0].parts[0], width - AROUND[r"\boxed"])
        return Formula(rf"\boxed{{{inner.source}}}", inner.width + AROUND[r"\boxed"], inner.height + ROW_GAP)
    room = Room(width, INDENT)
    rows = break_into_rows(_opened(atoms, width - 2), room)
    _size_split_brackets(rows)
    height = sum(height_of(row.head + row.body) + ROW_GAP for row in rows) - ROW_GAP
    lines = " \\\\\n".join(map(_line, rows))
    aligned = f"\\begin{{aligned}}\n{lines}\n\\end{{aligned}}" if rows[1:] else text_of(rows[0].head + rows[0].body)
    return Formula(aligned, room.taken_by(rows), height)


def _line(row: Row) -> str:
    lead = r"\quad " * row.indents + (r"{} \times " if row.times else ("{} " if row.body[0].kind is Kind.TERM else ""))
    return f"{text_of(row.head)} &{lead}{text_of(row.body)}".lstrip()


def _opened(atoms: list[Atom], width: float) -> list[Atom]:
    """With each fraction or root that is wider than a line written in a form that can be broken."""
    opened = []
    for atom in atoms:
        other = _breakable(atom, width) if atom.width > width else None
        opened += _opened(latex_atoms(f" {other}"), width) if other else [atom]
    return opened


def _breakable(atom: Atom, width: float) -> str | None:
    text = atom.text.strip()
    if text.startswith(r"\begin{cases}") and r" & \text{" in text:
        return text.replace(r" & \text{", r" \\ \qquad \text{")
    if atom.parts and text == rf"\sqrt{{{atom.parts[0]}}}":
        return rf"\left({atom.parts[0]}\right)^{{1/2}}"
    if len(atom.parts) == 2 and text == r"\frac{{{}}}{{{}}}".format(*atom.parts):
        top, bottom = atom.parts
        reciprocal = rf"\frac{{1}}{{{bottom}}}"
        if width_of(latex_atoms(reciprocal)) <= width:
            return f"{reciprocal} {_as_factor(top)}"
        return rf"{'' if top == '1' else _as_factor(top)} \left({bottom}\right)^{{-1}}"
    return None


def _as_factor(source: str) -> str:
    is_product = all(atom.kind is Kind.PLAIN for atom in latex_atoms(source))
    return source if is_product else rf"\left({source}\right)"


def _size_split_brackets(rows: list[Row]) -> None:
    r"""\left and \right must share a line, so a pair that does not gets a fixed size."""
    opened: list[tuple[list[Atom], int]] = []
    for body in (row.body for row in rows):
        for at, atom in enumerate(body):
            if atom.kind is Kind.OPEN and r"\left" in atom.text[:7]:
                opened.append((body, at))
            elif atom.kind is Kind.CLOSE and r"\right" in atom.text[:8] and opened:
                first, place = opened.pop()
                if first is not body:
                    size = r"\bigg" if height_of(first[place:] + body[:at]) > 2 else r"\Big"
                    first[place] = replace(first[place], text=first[place].text.replace(r"\left", size + "l", 1))
                    body[at] = replace(atom, text=atom.text.replace(r"\right", size + "r", 1))
