"""Finding places in a long text: blocks of whole rows, the ends of lines, and words."""

import re
from collections.abc import Iterator
from itertools import islice

import numpy as np
from numpy.typing import NDArray

LINE_END = re.compile(rb"\r\n?|\n")
QUOTE, RETURN, NEWLINE = b'"\r\n'
LONGEST_CELL = 100  # lines; a cut inside a longer one is noticed when the block is read


def after_lines(content: bytes, count: int) -> int:
    last = next(islice(LINE_END.finditer(content), count, None), None)
    return row_end(content, 0, last.start()) if last else len(content)


def blocks(content: bytes, start: int, stop: int, size: int) -> Iterator[bytes]:
    """From `start` to the end of the row that holds the byte before `stop`."""
    while start < stop:
        end = row_end(content, start, min(start + size, stop - 1))
        yield content[start:end]
        start = end


def row_end(content: bytes, start: int, near: int) -> int:
    """The first end of a line from `near` on that leaves the quotation marks since `start` in pairs."""
    ends = (match.end() for match in LINE_END.finditer(content, near))
    first, quotes = next(ends, len(content)), 0
    if content.find(b'"', start, first) < 0:
        return first
    end = first
    for _ in range(LONGEST_CELL):
        quotes += int(np.count_nonzero(np.frombuffer(content, np.uint8)[start:end] == QUOTE))
        if quotes % 2 == 0:
            return end
        start, end = end, next(ends, len(content))
    return first


def line_starts(block: bytes) -> NDArray[np.int_]:
    """With the end of the last line after them."""
    data = np.frombuffer(block, np.uint8)
    is_end = data == NEWLINE
    if b"\r" in block:
        is_end |= (data == RETURN) & ~np.append(is_end[1:], False)
    return np.append(0, np.flatnonzero(is_end) + 1)


def places_of_word(word: bytes, block: bytes) -> NDArray[np.int_]:
    """In any letter case. This is several times as fast as `in` on the block in lower case."""
    if word[-1:] not in block and word[-1:].upper() not in block:
        return np.zeros(0, int)
    letters, last = np.frombuffer(block, np.uint8) | 32, len(word) - 1
    places = np.flatnonzero((letters[:-last] == word[0]) & (letters[last:] == word[last]))
    for at in range(1, last):
        places = places[letters[places + at] == word[at]]
    return places
