"""Ways to find the best value of one unknown. Each returns an `Optimum`, or None so that the next can try."""

import sympy as sp

from derive.algebra.terms import depends, find
from derive.inference.problem import Line, Optimum
from derive.inference.strategies.finite import compare_hypotheses
from derive.inference.strategies.flat import flat
from derive.inference.strategies.integer import between_neighbours, ratio_of_neighbours
from derive.inference.strategies.median import median
from derive.inference.strategies.monotone import ends_only, monotone
from derive.inference.strategies.pieces import piece_by_piece
from derive.inference.strategies.stationary import stationary
from derive.inference.strategies.wave import wave


def _single_peak(line: Line) -> Optimum | None:
    return (monotone(line) or stationary(line) or ends_only(line)) if line.is_smooth else None


def _real(line: Line) -> Optimum | None:
    found = _single_peak(line) or median(line) or wave(line) or piece_by_piece(line, _single_peak)
    is_kinked_only = not line.is_smooth and not find(line.objective, (sp.Rel, sp.floor), [line.unknown])
    return found or (monotone(line) if is_kinked_only else None)


def maximise_along(line: Line) -> Optimum | None:
    model, unknown = line.work.model, line.unknown
    if unknown in model.choices:
        return compare_hypotheses(line)
    if not depends(line.objective, [unknown]) or (line.is_smooth and line.opened(line.score) == sp.S.Zero):
        return flat(line)
    if unknown in model.integers:
        return (line.is_smooth and monotone(line)) or ratio_of_neighbours(line) or between_neighbours(line, _real)
    return _real(line)
