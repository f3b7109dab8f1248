"""Categorical and multinomial estimates. A sparse matrix of counts is never made dense."""

import math
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.functions import log_gamma
from derive.errors import DataError, NoEstimateError
from derive.model.vector.parts import Counts, VectorModel
from derive.numeric.compiler.kernels import everywhere, largest, smallest
from derive.numeric.compiler.passes import as_floats
from derive.numeric.vector.data import Data, is_sparse, place_in, stretches
from derive.numeric.vector.formulas import Program, with_its_digits
from derive.numeric.vector.kernel import Arrays, Axes, Kernel
from derive.numeric.vector.sums import group_sums

# One entry's share of a multinomial's log-density. The terms size/width - size*p add up to 0, and undo rounding in p.
_X, _P, _SIZE, _WIDTH = sp.symbols("x p size width")
ONE_COUNT = _X * sp.log(_P) - sp.loggamma(_X + 1) + (sp.loggamma(_SIZE + 1) + _SIZE) / _WIDTH - _SIZE * _P


def _are_counts(numbers: Any) -> bool:
    return not numbers.size or (
        numbers.min() >= 0 and (numbers.dtype.kind != "f" or everywhere(numbers == np.floor(numbers)))
    )


def _row_sums(x: Any) -> Any:
    return as_floats(x).sum(1) if is_sparse(x) else x.sum(1, np.float64)


class CountsKernel(Kernel):
    def __init__(self, part: Counts, model: VectorModel) -> None:
        self.part, self.name, self.parameter = part, part.data, part.parameter
        self.prior = None if part.prior is None else Program([part.prior])
        self.tables = [self.name] if self.parameter.sought and not part.is_labels else []

    def _require_counts(self, data: Data, part: Any = None) -> Any:
        """Returns the part of the values that it was to check, which by default is all."""
        x, name = data.values[self.name], self.name
        numbers = x.data if is_sparse(x) else x
        blocks = (
            [part]
            if part is not None
            else (numbers[at] for at in stretches(len(numbers), math.prod(numbers.shape[1:])))
        )
        if not all(map(_are_counts, blocks)):
            place = place_in(x, int(np.argmax((numbers < 0) | (numbers % 1 != 0))))
            raise DataError(
                f"{name} holds counts, which are whole and not negative, but {name}{place} is {x[tuple(place)]:g}",
                name=name,
                row=place[0] if x.ndim == 2 else None,
            )
        return part

    def _rows(self, data: Data) -> Any:
        x = data.values[self.name]
        x, trials = x if x.ndim == 2 else x[None], self.part.trials
        stated = None if trials is None else float(trials) if trials.is_number else data.values.get(trials.name)
        if stated is not None and (wrong := (sums := _row_sums(x)) != stated).any():
            self._require_counts(data)
            at = int(wrong.argmax())
            which = self.name + (f"[{at}]" if self.part.rank == 2 else "")
            raise DataError(
                f"the counts in {which} add up to {sums[at]:g}, but the number of trials is "
                f"{np.resize(stated, len(sums))[at]:g}",
                name=self.name,
                row=at if self.part.rank == 2 else None,
            )
        return x

    def counts(self, data: Data) -> Any:
        by = self.parameter.by
        shape = data.shape(by)
        cells, count = data.cells(by), math.prod(shape)
        if not self.part.is_labels:
            if is_sparse(x := self._rows(data)):
                self._require_counts(data)
            return group_sums(x, cells, count, lambda block, _: self._require_counts(data, block)).reshape(*shape, -1)
        codes, width = data.codes[self.name], len(data.labels[self.name])
        if codes.ndim == 2:
            columns = codes.shape[1] if self.parameter.per_column else 1
            cells, count = cells[:, None] * columns + np.arange(columns), count * columns
            shape = (*shape, columns) if self.parameter.per_column else shape
        places = (cells * width + codes).ravel() if count > 1 else codes.ravel()
        return np.bincount(places, minlength=count * width).reshape(*shape, width).astype(float)

    def allowed(self, data: Data, counts: Any) -> Any:
        """Which categories each column has, where the columns differ in that."""
        if not self.parameter.per_column or self.name not in data.allowed:
            return None
        seen, stated = counts.reshape(-1, *counts.shape[-2:]).any(0), data.allowed[self.name]
        if stated is not None and (stated.shape != seen.shape or (seen & ~stated).any()):
            raise DataError(
                f"the labels of {self.name} need one list for each column, with every label that occurs in it"
            )
        return seen if stated is None else stated

    def weights(self, data: Data) -> Any:
        counts = self.counts(data)
        if self.prior is None:
            return counts
        [alpha], allowed = self.prior(data.values), self.allowed(data, counts)
        if np.shape(alpha) not in ((), counts.shape[-1:]):
            raise DataError(f"{self.part.prior} has {len(alpha)} entries, but there are {counts.shape[-1]} categories")
        if not everywhere(alpha > 0):
            raise DataError(f"the model needs {self.part.prior} > 0, but it holds {np.min(alpha):g}")
        return counts + (alpha - 1 if allowed is None else (alpha - 1) * allowed)

    def estimate(self, data: Data) -> Arrays:
        weights, name = self.weights(data), self.parameter.name
        if not self.parameter.sought:
            chances = data.require_shape(name, weights.shape)
            if (chances < 0).any() or not np.allclose(chances.sum(-1), 1):
                raise DataError(f"{name} must hold probabilities that sum to 1")
            return {}
        totals = weights.sum(-1, keepdims=True)
        if not largest(totals.ravel()) < np.inf:
            raise DataError(f"the counts in {self.name} are too large to add up")
        if self.prior and smallest(weights.ravel()) < 0:
            place = place_in(weights, int(weights.argmin()))
            raise NoEstimateError(
                f"no estimate: a category never occurs and its prior parameter is below 1, "
                f"so the posterior density grows without bound as {name}{place} nears 0",
                cause="unbounded",
                name=name,
            )
        if not everywhere(totals):
            by = self.parameter.by
            cell = int((totals.reshape(int(np.prod(data.shape(by))), -1) == 0).any(1).argmax())
            where = f"the class with {data.group(by, cell)} is empty: it has" if by else "there are"
            raise NoEstimateError(
                f"no estimate: {where} no counts, so every {name} fits equally well; "
                "a prior such as Dirichlet(2) would settle it",
                cause="flat",
                name=name,
            )
        return {name: weights / totals}

    def axes(self, data: Data) -> Axes:
        table = data.codes[self.name] if self.part.is_labels else data.values[self.name]
        columns = [range(table.shape[-1])] if self.parameter.per_column or not self.part.is_labels else []
        axes = [
            *(data.labels[name] for name in self.parameter.by),
            *columns,
            *([data.labels.get(self.name, ())] if self.part.is_labels else []),
        ]
        return {self.parameter.name: axes} if self.parameter.sought else {}

    def log_density(self, data: Data) -> Any:
        logs, groups = np.log(data.values[self.parameter.name]), [data.codes[name] for name in self.parameter.by]
        if not self.part.is_labels:
            return self._log_multinomial(data, logs)
        codes = data.codes[self.name]
        if self.part.rank == 1:
            return logs[(*groups, codes)]
        columns = [np.arange(codes.shape[1])] if self.parameter.per_column else []
        return logs[(*(np.reshape(each, (-1, 1)) for each in groups), *columns, codes)].sum(1)

    def _log_multinomial(self, data: Data, logs: Any) -> Any:
        """A probability of 0 only matters where its count is not 0."""
        self._require_counts(data)
        x, cells = self._rows(data), data.cells(self.parameter.by)
        logs = logs.reshape(-1, logs.shape[-1])
        rows, columns = x.nonzero()
        counts = as_floats(x.data[x.data != 0] if is_sparse(x) else x[rows, columns])
        terms = counts * logs[cells[rows] if np.ndim(cells) else cells, columns] - log_gamma(counts + 1.0)
        return np.bincount(rows, terms, x.shape[0]) + log_gamma(_row_sums(x) + 1)

    def log_likelihood(self, data: Data) -> float:
        total = super().log_likelihood(data)
        if self.part.is_labels or is_sparse(x := self._rows(data)):
            return total
        chances, sizes = data.values[self.parameter.name].reshape(-1, x.shape[1]), _row_sums(x)[:, None]
        values = {"x": x, "p": chances[data.cells(self.parameter.by)], "size": sizes, "width": np.float64(x.shape[1])}
        return with_its_digits(total, ONE_COUNT, values)

    def stderr(self, data: Data) -> Arrays:
        if not self.parameter.sought:
            return {}
        p = data.values[self.parameter.name]
        errors = np.sqrt(p * (1 - p) / self.weights(data).sum(-1, keepdims=True))
        return {self.parameter.name: np.where(errors > 0, errors, np.nan)}

    def outcomes(self, data: Data) -> Any:
        return data.labels[self.name] if self.part.is_labels and self.part.rank == 1 else None

    def ranges(self) -> dict[str, tuple[float, float]]:
        return {self.parameter.name: (0.0, 1.0)}
