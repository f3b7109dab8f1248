"""A law with heavy tails has its peaks where a few observations are fitted closely, and the rest given up."""

from functools import lru_cache

import numpy as np

from derive.algebra.quadrature import Array
from derive.numeric.newton import Rows
from derive.numeric.search.starts import Terrain, highest

FEWEST_TRIES, MOST_TRIES = 100, 4000
MOST_WORK = 4_000_000  # values of the data that the tries read, if they can


def exact_fits(terrain: Terrain, through: Array, count: int) -> tuple[Array, Rows]:
    """The highest of the points nearest to `through` at which as many residuals vanish as can."""
    task, width = terrain.task, through.shape[1]
    moving = [at for at in range(width) if any(row[at] != 0 for row in task.program.residuals)]
    if not moving or (len(moving) == 1 and moving[0] in terrain.places):  # a location starts from the data anyway
        return through[:0], terrain.owners[:0]
    table = _residual_table(terrain)
    sharing = len(through) if len(moving) > 1 else 1  # single residuals are few enough for each data set of a batch
    tries = int(np.clip(MOST_WORK // (task.effort * sharing), FEWEST_TRIES, MOST_TRIES))
    rows = table[:, _choices(table.shape[1], len(moving), tries)]  # data set, try, residual, factor
    misses = rows[..., :-1] @ through[:, None, :, None] + rows[..., -1:]
    sizes = abs(table[:, :, moving]).max(1)[:, None, None] + 1e-300
    moves = np.linalg.pinv(rows[..., moving] / sizes) @ misses
    points = through[:, None].repeat(rows.shape[1], 1)
    points[:, :, moving] -= moves[..., 0] / sizes[:, 0]
    return highest(terrain, np.clip(points, task.lower[terrain.owners, None], task.upper[terrain.owners, None]), count)


def _residual_table(terrain: Terrain) -> Array:
    """For each data set and residual: the factor of every unknown, and then the rest."""
    values = terrain.task.listed(terrain.task.program.residual_factors, terrain.owners)
    step = terrain.sizes.shape[1] + 1
    blocks = [np.stack(np.broadcast_arrays(*values[at : at + step]), 2) for at in range(0, len(values), step)]
    return np.nan_to_num(np.concatenate(blocks, 1), posinf=0, neginf=0)


@lru_cache(16)
def _choices(count: int, rank: int, tries: int) -> Rows:
    """Distinct sets of `rank` residuals, one a row. Where there are few, that is all of them."""
    random = np.random.default_rng(0)
    drawn = np.c_[np.resize(random.permutation(count), 4 * tries), random.integers(count, size=(4 * tries, rank - 1))]
    return random.permutation(np.unique(np.sort(drawn), axis=0))[:tries]
