"""Where to break: between statements, then at a chain's signs, then between terms, and last between factors."""

from collections.abc import Iterator
from typing import NamedTuple

from derive.notes.lines.atoms import Atom, Kind, depths, width_of

HEAD_SHARE = 0.42  # a wider left side gets a line of its own
SHORT_END = 0.12  # an end such as "= 0" stays on its line
LINE_COST, DEPTH_COST, OVERFLOW_COST = 3.0, 4.0, 500.0


class Row(NamedTuple):
    head: list[Atom]  # left of the column at which the rows align
    body: list[Atom]
    indents: int = 0
    times: bool = False  # it goes on with a product


class Room(NamedTuple):
    width: float
    indent: float  # the width of one indent, or of a times sign

    def taken_by(self, rows: list[Row]) -> float:
        bodies = (width_of(row.body) + self.indent * (row.indents + row.times) for row in rows)
        return max(width_of(row.head) for row in rows) + max(bodies)


def break_into_rows(atoms: list[Atom], room: Room) -> list[Row]:
    if width_of(atoms) <= room.width:
        return [Row([], atoms)]
    statements = [_cut(statement, Kind.SIGN) for statement in _statements(atoms, room)]
    column = max((width_of(sides[0]) for sides in statements if _has_head(sides)), default=0)
    hanging = [row for sides in statements for row in _hanging(sides, room)]
    if not 0 < column <= HEAD_SHARE * room.width:
        return hanging
    rest = Room(room.width - column, room.indent)
    aligned = [row for sides in statements for row in _aligned(sides, rest)]
    is_worse = room.taken_by(aligned) > max(room.width, room.taken_by(hanging)) or len(aligned) > len(hanging) + 1
    return hanging if is_worse else aligned


def _has_head(sides: list[list[Atom]]) -> bool:
    """An equation has one; a range such as 0 < x < 1 has not."""
    return len(sides) > 1 and sides[1][0].text.strip() not in ("<", ">", r"\le", r"\ge", "≤", "≥")


def _statements(atoms: list[Atom], room: Room) -> Iterator[list[Atom]]:
    for part in _cut(atoms, Kind.APART):
        statement = part[1:] if part[0].kind is Kind.APART and part[1:] else part
        yield from _cut(statement, Kind.LINK) if width_of(statement) > room.width else [statement]


def _cut(atoms: list[Atom], kind: Kind) -> list[list[Atom]]:
    """Before each atom of this kind that stands outside all brackets."""
    cuts = [at for at, depth in enumerate(depths(atoms)) if at and not depth and atoms[at].kind is kind]
    return [atoms[start:end] for start, end in zip([0, *cuts], [*cuts, len(atoms)], strict=True)]


def _aligned(sides: list[list[Atom]], room: Room) -> list[Row]:
    if not _has_head(sides):
        return _filled(_joined(sides), room, 1)
    first, *others = (row for side in _with_short_end(sides[1:], room) for row in _filled(side, room, 0))
    return [Row(sides[0], first.body), *others]


def _hanging(sides: list[list[Atom]], room: Room) -> list[Row]:
    """With no column: the left side starts at the margin, and the other sides hang below it."""
    if width_of(_joined(sides)) <= room.width:
        return [Row([], _joined(sides))]
    sides = _with_short_end(sides, room)
    return [row for at, side in enumerate(sides) for row in _filled(side, room, min(at, 1))]


def _with_short_end(sides: list[list[Atom]], room: Room) -> list[list[Atom]]:
    is_short = len(sides) > 1 and width_of(sides[-1]) < SHORT_END * room.width
    return [*sides[:-2], _joined(sides[-2:])] if is_short else sides


def _joined(sides: list[list[Atom]]) -> list[Atom]:
    return [atom for side in sides for atom in side]


def _filled(atoms: list[Atom], room: Room, indents: int) -> list[Row]:
    """The cheapest way to break one side: few lines, of like length, cut outside brackets."""
    if width_of(atoms) + indents * room.indent <= room.width:
        return [Row([], atoms, indents)]
    places = [(0, 0.0, False), *_places(atoms), (len(atoms), 0.0, False)]
    ends = [0.0]
    for atom in atoms:
        ends.append(ends[-1] + atom.width)
    best: list[tuple[float, int]] = [(0.0, 0)]  # for each place: the cost up to it, and the place before
    for at, (end, cost, _) in enumerate(places[1:], 1):
        options = []
        for before in reversed(range(at)):
            start, _, times = places[before]
            used = (ends[end] - ends[start] + room.indent * (indents + bool(before) + times)) / room.width
            fit = OVERFLOW_COST * (used - 0.9) if used > 1 else (1 - used) ** 2
            options.append((best[before][0] + LINE_COST + cost + fit, before))
            if used > 1:
                break
        best.append(min(options))
    rows, at = [], len(places) - 1
    while at:
        before = best[at][1]
        start, _, times = places[before]
        rows.append(Row([], atoms[start : places[at][0]], indents + bool(before), times))
        at = before
    return rows[::-1]


def _places(atoms: list[Atom]) -> Iterator[tuple[int, float, bool]]:
    """The atoms before which a line may end, each with its cost and whether it parts two factors."""
    # In a sum, a line that starts with a times sign seems to multiply all of the line above.
    factor_cost = 9 if _cut(atoms, Kind.TERM)[1:] else 3
    for at, depth in enumerate(depths(atoms)):
        before, atom = atoms[at - 1], atoms[at]
        if not at:
            continue
        if atom.kind in (Kind.TERM, Kind.LINK) or (before.kind is Kind.COMMA and atom.kind is not Kind.CLOSE):
            yield at, DEPTH_COST * depth, False
        elif atom.kind is Kind.SIGN:
            yield at, DEPTH_COST * depth + 2, False
        elif atom.text.strip() in (r"\cdot", r"\times"):
            yield at, DEPTH_COST * depth + factor_cost, False
        elif _are_factors(before, atom):
            yield at, DEPTH_COST * depth + factor_cost, True


def _are_factors(before: Atom, after: Atom) -> bool:
    ends_one = before.kind is Kind.CLOSE or (before.kind is Kind.PLAIN and bool(before.parts or "^" in before.text))
    starts_one = after.kind in (Kind.PLAIN, Kind.OPEN, Kind.PREFIX) and after.text.startswith(" ")
    is_operator = before.text.lstrip().startswith((r"\frac{d", r"\frac{\partial"))
    return ends_one and starts_one and not is_operator and after.text.strip() != r"\,"
