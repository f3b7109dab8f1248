"""Models with vectors, matrices or groups, in Python and R. Each stage calls routines of templates/code/vector."""

from collections.abc import Collection
from typing import Any

import sympy as sp

from derive.errors import DeriveError, NoEstimateError, UnsupportedError
from derive.export.recipe import Recipe
from derive.export.vector.languages import PRINTERS


def write(derivation: Any, language: str, name: str, statistics: Collection[str]) -> str:
    if language not in PRINTERS:
        raise UnsupportedError(
            f"a model with vectors or groups cannot be written in {language}", hint="choose python or r"
        )
    if statistics:
        raise DeriveError("a model with vectors or groups is exported as a function of the data, not of statistics")
    if derivation.kind == "none":
        raise NoEstimateError("this model has no estimate for any data")
    model = derivation.model
    has_labels = bool(model.label_axes)
    if has_labels and "labels" in model.inputs:
        raise DeriveError("the exported function takes an option called labels, so give that input another name")
    arguments = [sp.Symbol(each) for each in [*model.inputs, *(["labels"] if has_labels else [])]]
    outputs = {key: sp.Symbol(f"#{key}_hat") for key in map(str, (*model.sought, *model.reports))}
    return PRINTERS[language](Recipe(derivation, name, {}, {}, arguments, [], outputs, {})).source()
