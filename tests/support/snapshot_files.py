"""Each file in snapshots/ holds a model, a blank line, and the notes for it as text."""

from functools import cache
from pathlib import Path

import derive

FILES = sorted((Path(__file__).parents[1] / "snapshots").glob("*.txt"))


def model_in(path):
    return path.read_text("utf-8").partition("\n")[0]


@cache
def derivation_in(path):
    return derive.estimate(model_in(path))
