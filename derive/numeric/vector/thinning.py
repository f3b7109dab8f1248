"""How few of a large table's rows will do, for a start and for a Hessian."""

from typing import NamedTuple

LARGE = 100_000  # values in a table
AMPLE, FEWEST = 200, 25  # rows for each coefficient; they give a Hessian that is off by 7 and by 20 percent
LONGEST_STRIDE = 16  # longer ones save little; a part that is still large has its own part
WIDE_STRIDE = 3  # where rows are not ample, a Hessian costs several gradients, so a worse one pays


class Rough(NamedTuple):
    """A Hessian from every row of that stride will do, until the point has moved by `reach` times its size."""

    stride: int
    reach: float


def part_stride(count: int, width: int) -> int:
    return min(count // (AMPLE * width), LONGEST_STRIDE) if count * width > LARGE else 0


def roughness(count: int, width: int, is_part: bool = False) -> Rough | None:
    """A part hands its Hessian on to the whole, so it is not thinned unless its rows are ample."""
    if count * width <= LARGE:
        return None
    stride = max(1, part_stride(count, width), 1 if is_part else min(count // (FEWEST * width), WIDE_STRIDE))
    return Rough(stride, min(0.5, 2 * (width * stride / count) ** 0.5))  # no better than the rows' own scatter
