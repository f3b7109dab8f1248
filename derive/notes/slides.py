"""Sections cut into slides, by their estimated heights."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from derive.notes.layouts import Part, Piece

HEIGHT = 20.0  # in ems
DISPLAY_GAP, SECTION_GAP, HEADING = 0.9, 0.5, 1.25


@dataclass
class Slide:
    title: str
    sections: list["Part"] = field(default_factory=list)
    height: float = 0


def slides(title: str, sections: list["Part"]) -> list[Slide]:
    """A section that fits on one slide is never split, and a formula stays with the sentence that leads to it."""
    deck = [Slide(title)]
    for section in sections:
        if section.major:
            title, section = section.heading, replace(section, heading="", major=False, new_page=False)
            deck.append(Slide(title))
        moves = list(_moves(section.blocks))
        whole = SECTION_GAP + sum(map(_height, moves))
        if moves and deck[-1].height + whole > HEIGHT and (whole <= HEIGHT or deck[-1].height > HEIGHT / 2):
            deck.append(Slide(title))
        for at, move in enumerate(moves):
            if deck[-1].height + _height(move) > HEIGHT:
                deck.append(Slide(title))
            _put(deck[-1], section, move, opens=not at)
    return [slide for slide in deck if slide.sections]


def _put(slide: Slide, section: "Part", move: list["Piece"], opens: bool) -> None:
    if opens or not slide.sections:
        slide.sections.append(replace(section, heading=section.heading if opens else "", blocks=[]))
        slide.height += SECTION_GAP + HEADING * (move[0].kind != "prose")
    slide.sections[-1].blocks += move
    slide.height += _height(move)


def _moves(blocks: list["Piece"]) -> Iterator[list["Piece"]]:
    """Each formula with the sentence before it, if there is one."""
    lead: list[Piece] = []
    for block in blocks:
        if block.kind == "prose":
            yield from [lead] if lead else []
            lead = [block]
            continue
        for piece in [replace(block, lines=[line]) for line in block.lines] or [block]:
            yield [*lead, piece]
            lead = []
    yield from [lead] if lead else []


def _height(move: list["Piece"]) -> float:
    return sum(piece.height + sum(line.height + DISPLAY_GAP for line in piece.lines) for piece in move)
