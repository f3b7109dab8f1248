"""Which value of the inputs broke a guard."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from derive.algebra.evaluate import evaluate
from derive.algebra.nodes import Entry, symbols_in
from derive.algebra.terms import find
from derive.numeric.compiler.passes import as_floats
from derive.numeric.inputs import listed
from derive.numeric.plan import Guard

STRETCH = 2**20  # observations looked at together


class Culprit(NamedTuple):
    words: str = ""  # to end the guard's message
    name: str | None = None
    row: int | None = None


def culprit(guard: Guard, inputs: Mapping[str, Any]) -> Culprit:
    """The first such value, among the inputs of one data set."""
    if guard.each is None:
        return Culprit()
    entries = find(guard.each, Entry)
    numbers = sorted(symbols_in(guard.each) - {symbol for entry in entries for symbol in symbols_in(entry)}, key=str)
    if not all(symbol.name in inputs for symbol in numbers):
        return Culprit()
    known = {symbol: np.ravel(inputs[symbol.name])[0] for symbol in numbers}
    for start in range(0, len(inputs[entries[0].base.name]) if entries else 1, STRETCH):
        data = {entry: _stretch(inputs[entry.base.name], start) for entry in entries}
        places = {entry.indices[0]: start + 1.0 + np.arange(len(values)) for entry, values in data.items()}
        if not (holds := np.ravel(evaluate(guard.each, known | data | places))).all():
            place = int(holds.argmin())
            shown = [f"{entry.base}[{start + place}] is {values[place]:.15g}" for entry, values in data.items()]
            shown += [f"{symbol} is {value:.15g}" for symbol, value in known.items()]
            names = [*(entry.base.name for entry in entries), *(symbol.name for symbol in numbers)]
            return Culprit(f", but {listed(shown)}", names[0], start + place if entries else None)
    return Culprit()


def _stretch(array: Any, start: int) -> Any:
    return as_floats(np.asarray(array[start : start + STRETCH]))
