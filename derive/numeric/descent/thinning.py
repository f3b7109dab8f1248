"""How few of a large table's rows will do, for a start and for a Hessian."""

from typing import NamedTuple

LARGE = 100_000  # values in a table
FEWEST, ENOUGH, AMPLE = 25, 200, 900  # rows for each coefficient; a Hessian from them is off by 20, 7 and 3 percent
LONGEST_STRIDE = 16  # longer ones save little; a part that is still large has its own part
WIDE_STRIDE = 3  # where rows are not ample, a Hessian costs several gradients, so a worse one pays


class Rough(NamedTuple):
    """A Hessian from every row of that stride is off by about `error`. It does until the point has moved as much."""

    stride: int
    error: float


def part_stride(count: int, width: int) -> int:
    return min(count // (ENOUGH * width), LONGEST_STRIDE) if count * width > LARGE else 0


def roughness(count: int, width: int, is_part: bool = False) -> Rough | None:
    """A part hands its Hessian on to the whole, so it is not thinned unless its rows are ample."""
    if count * width <= LARGE:
        return None
    rows = count // width
    stride = max(1, min(rows // AMPLE, LONGEST_STRIDE), 1 if is_part else min(rows // FEWEST, WIDE_STRIDE))
    return Rough(stride, (width * stride / count) ** 0.5)
