"""A Unicode formula set to a given number of columns."""

import re
import unicodedata

from derive.notes.lines.atoms import Atom, Kind, text_of
from derive.notes.lines.breaking import Room, break_into_rows

INDENT = 2
PIECES = {
    Kind.APART: r"   +",
    Kind.LINK: r" (?:and|or|⟹|⟺)(?= )",
    Kind.SIGN: r" [=<>≤≥≠∝≈←→~∈](?= )",
    Kind.TERM: r" [+−](?= )",
    Kind.OPEN: r" ?[(\[{⌊⌈]",
    Kind.CLOSE: r"[)\]}⌋⌉]",
    Kind.COMMA: r"[,;]",
    Kind.PLAIN: r" ?[^ ()\[\]{}⌊⌋⌈⌉,;]+| ",
}
PIECE = re.compile("|".join(f"(?P<{kind.name}>{pattern})" for kind, pattern in PIECES.items()))


def columns(text: str) -> int:
    """Accents take no column, and East Asian letters two."""
    return sum(0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF") for c in text)


def set_text(source: str, width: int) -> list[str]:
    if len(source) <= width:
        return [source]
    atoms = [Atom(match[0], columns(match[0]), Kind[str(match.lastgroup)]) for match in PIECE.finditer(source)]
    rows = break_into_rows(atoms, Room(width, INDENT))
    heads = [f"{text_of(row.head)} " if row.head else "" for row in rows]
    column = max(map(columns, heads))
    return [
        " " * (column - columns(head)) + head + " " * INDENT * row.indents + "× " * row.times + text_of(row.body)
        for head, row in zip(heads, rows, strict=True)
    ]
