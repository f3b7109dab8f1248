"""A printed formula as a row of pieces that cannot be broken."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum, auto


class Kind(Enum):
    PLAIN = auto()
    PREFIX = auto()  # ln, a sum sign or a leading minus: it stays with what follows
    SIGN = auto()  # a relation
    TERM = auto()  # the + or - between terms
    OPEN = auto()
    CLOSE = auto()
    COMMA = auto()
    APART = auto()  # the gap between two statements
    LINK = auto()  # "and", "or" or an implication, which starts a statement


@dataclass(slots=True)
class Atom:
    text: str  # with the space before it, and its subscript and exponent
    width: float
    kind: Kind = Kind.PLAIN
    height: float = 1.0
    parts: tuple[str, ...] = ()  # the arguments of a fraction, a root or a box


def width_of(atoms: Iterable[Atom]) -> float:
    return sum([atom.width for atom in atoms])


def height_of(atoms: Iterable[Atom]) -> float:
    return max([atom.height for atom in atoms], default=1.0)


def text_of(atoms: Iterable[Atom]) -> str:
    return "".join([atom.text for atom in atoms]).strip()


def depths(atoms: list[Atom]) -> list[int]:
    """How many brackets are open before each atom."""
    depth, found = 0, []
    for atom in atoms:
        found.append(depth)
        depth += (atom.kind is Kind.OPEN) - (atom.kind is Kind.CLOSE)
    return found
