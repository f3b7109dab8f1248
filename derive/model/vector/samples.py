"""Small seeded samples with values for every name in a model. All sizes differ, so none can pass for another."""

from graphlib import TopologicalSorter
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import symbols_in
from derive.algebra.terms import depends, find
from derive.algebra.vector.value import places_of
from derive.model.landmarks import centres_of, thresholds_of
from derive.model.model import Model
from derive.model.sampling import Sampler, linear_root
from derive.model.vector.parts import Counts, Gaussian, Grouped, Indexed, Proportions, Regression, VectorModel, grouping

ROWS, COLUMNS, CLASSES, CATEGORIES = 23, 4, 3, 5


class Sample:
    """`arrays` holds what a caller would pass, and the unknowns; `codes` number each kind of label from 1.

    Each grouping after the first has `later` labels.
    """

    def __init__(self, model: VectorModel, seed: int = 0, later: int = 2) -> None:
        self.model, self.seed, self.random = model, seed, np.random.default_rng(seed)
        self.arrays: dict[str, Any] = {}
        self.codes: dict[str, Any] = {}
        parts = {part.data: part for part in model.parts}
        for name in TopologicalSorter({name: grouping(part) for name, part in parts.items()}).static_order():
            if name in model.letters and model.inputs[name].kind == "labels":
                self.arrays[name] = self._balanced(name, 1 + np.arange(later if self.codes else CLASSES))
            if name in parts:
                getattr(self, f"_{type(parts[name]).__name__.lower()}")(parts[name])
            if name in model.letters and name not in self.codes:  # numbers that serve as labels
                seen = np.unique(np.append(self.arrays[name], [0, 1] if np.ptp(self.arrays[name]) == 0 else []))
                self.arrays[name] = self._balanced(name, seen[:2])
        for each in (each for each in model.inputs.values() if each.name not in self.arrays):
            self.arrays[each.name] = self._any(each.ranks[0], each.kind == "known")

    @property
    def values(self) -> dict[sp.Basic, Any]:
        named = {sp.Symbol(name): array for name, array in self.arrays.items()}
        named |= {
            places_of(name): codes for name, codes in self.codes.items() if self.model.inputs[name].kind != "labels"
        }
        return named | {self.model.sizes[self.model.index]: np.float64(ROWS)}

    def count(self, labels: str) -> int:
        return int(self.codes[labels].max())

    def _balanced(self, name: str, labels: Any) -> Any:
        """Each combination with the earlier labels occurs about equally often."""
        period = int(np.prod([self.count(other) for other in self.codes if other in self.model.letters]))
        steps = np.arange(ROWS) // period + (np.arange(ROWS) if period * len(labels) > ROWS else 0)
        self.codes[name] = 1 + np.where(np.arange(ROWS) == ROWS - 1, 0, steps % len(labels))
        return labels[self.codes[name] - 1]

    def _any(self, rank: int, is_known: bool) -> Any:
        if is_known and rank == 2:
            return self._covariance(())
        return self.random.uniform(1.2, 3, (COLUMNS,) * rank if is_known else (ROWS, COLUMNS)[:rank])[()]

    def _covariance(self, shape: tuple[int, ...]) -> Any:
        root = self.random.normal(size=(*shape, COLUMNS, COLUMNS))
        return root @ root.swapaxes(-1, -2) / COLUMNS + np.eye(COLUMNS)

    def _shape(self, parameter: Indexed) -> tuple[int, ...]:
        return (*map(self.count, parameter.by), *([COLUMNS] if parameter.per_column else []))

    def _counts(self, part: Counts) -> None:
        if part.is_labels and part.data not in self.arrays:
            drawn = self.random.integers(1, CATEGORIES + 1, (ROWS, COLUMNS)[: part.rank])
            drawn[:CATEGORIES].T[...] = np.arange(1, CATEGORIES + 1)
            self.arrays[part.data] = self.codes[part.data] = drawn
        width = self.count(part.data) if part.is_labels else CATEGORIES
        self.arrays[part.parameter.name] = self.random.dirichlet(np.full(width, 5.0), self._shape(part.parameter))
        if not part.is_labels:
            trials = self._trials(part.trials, part.rank)
            shape = (ROWS,)[: part.rank - 1]
            self.arrays[part.data] = 1.0 * self.random.multinomial(trials, np.full(width, 1 / width), shape)
        for name in symbols_in(part.prior or sp.S.One):
            self.arrays.setdefault(name.name, self.random.uniform(1.5, 4))

    def _trials(self, trials: sp.Expr | None, rank: int) -> Any:
        if trials is None:
            return self.random.integers(9, 30, (ROWS,)[: rank - 1])
        if trials.is_Integer:
            return int(trials)
        drawn = self.random.integers(9, 30, (ROWS,)[: self.model.inputs[trials.name].ranks[0]])
        return self.arrays.setdefault(trials.name, drawn)

    def _proportions(self, part: Proportions) -> None:
        self.arrays[part.parameter] = self.random.uniform(1, 4, CATEGORIES)
        self.arrays[part.data] = self.random.dirichlet(self.arrays[part.parameter], ROWS)

    def _gaussian(self, part: Gaussian) -> None:
        self.arrays.setdefault(part.data, self.random.normal(1, 2, (ROWS, COLUMNS)))
        if "mean" not in part.fixed:
            self.arrays[part.mean.name] = self.random.normal(size=(*self._shape(part.mean), COLUMNS))
        if "covariance" not in part.fixed:
            self.arrays[part.covariance.name] = self._covariance(self._shape(part.covariance))

    def _draws(self, model: Model, count: int) -> dict[str, Any]:
        """One point of a scalar model, in the user's own symbols."""
        shapes = {name: (-1, 1) if np.ndim(array) else (1,) for name, array in self.arrays.items()}
        given = {
            name: np.reshape(np.resize(self.arrays[name.name], count if len(shape) > 1 else 1), shape) * 1.0
            for name in (*model.known, *(entry.base for entry in model.data if entry.base not in model.observed))
            if (shape := shapes.get(name.name))
        }
        sample_point = Sampler(model, self.seed, 1, (count,), given=given).sample_points()
        return {
            model.own(name).name: v[..., 0] ** (0.5 if name in model.squares else 1) for name, v in sample_point.items()
        }

    def _grouped(self, part: Grouped) -> None:
        """The data come from one cell's model, and the entries of a parameter stray a little from its value there."""
        drawn = self._draws(part.scalar, ROWS * COLUMNS ** (part.rank - 1))
        for name in (entry.base.name for entry in part.scalar.data):
            if part.rank == 2 and self.model.inputs[name].ranks == (1,):
                self.arrays.setdefault(name, drawn[name][:ROWS])
                drawn = self._draws(part.scalar, ROWS * COLUMNS)
        for name in (entry.base.name for entry in part.scalar.data):
            self.arrays.setdefault(name, drawn[name].reshape(-1, ROWS).T if part.rank == 2 else drawn[name])
        rigid = sp.Tuple(*part.scalar.observations[0].support, *part.scalar.integers)
        for each in (each for each in part.parameters if each.name in drawn):
            is_free = each.sought or not depends(rigid, [sp.Symbol(each.name)])
            spread = 0.02 * (is_free and bool(self._shape(each)))
            self.arrays.setdefault(each.name, drawn[each.name] * (1 + spread * self.random.random(self._shape(each))))

    def _reach_thresholds(self, columns: sp.Tuple) -> None:
        """A covariate in max(t - 100, 0) lies on both sides of 100."""
        inputs, roots = self.model.inputs, dict[str, list[Any]]()
        for turn in (*thresholds_of(columns), *centres_of(columns)):
            names = sorted(symbols_in(turn), key=lambda name: (inputs[name.name].kind == "known", name.name))
            if inputs[names[0].name].kind != "numbers" or names[0].name in self.codes:
                continue
            for name in (name.name for name in names[1:] if name.name not in self.arrays):
                self.arrays[name] = self._any(inputs[name].ranks[0], inputs[name].kind == "known")
            root = linear_root(turn, names[0], {name: self.arrays[name.name] for name in names[1:]})[0]
            roots.setdefault(names[0].name, []).append(root + np.zeros(ROWS))
        for name, places in roots.items():
            root = np.array(places)[np.arange(ROWS) % len(places), np.arange(ROWS)]
            distances = self.random.uniform(-2.5, 2.5, ROWS) * np.where((root != 0) & (np.abs(root) < 3), root / 3, 1)
            is_exact = bool(find(columns, (sp.Eq, sp.Ne), [sp.Symbol(name)])) & (self.random.random(ROWS) < 0.5)
            if np.isfinite(root).all():
                self.arrays[name] = np.where(is_exact, root, root + distances)

    def _regression(self, part: Regression) -> None:
        drawn = self._draws(part.scalar, ROWS) if part.scalar else {}
        if part.scalar is None and part.data not in self.arrays:
            self.arrays[part.data] = self.codes[part.data] = self.random.permutation(np.arange(ROWS) % CLASSES + 1)
        self.arrays |= {
            name: drawn[name] for name in drawn if name in (*self.model.inputs, *self.model.sought)
        } | self.arrays
        self._reach_thresholds(sp.Tuple(part.offset, *(term.source for term in part.terms)))
        is_confined = depends(sp.Tuple(*part.domain), [part.eta])
        for term in part.terms:
            width = (
                (COLUMNS,)
                if term.kind == "matrix"
                else (self.count(term.source.name),)
                if term.kind == "groups"
                else ()
            )
            shape = width if part.scalar else (self.count(part.data), *width)
            self.arrays[term.name] = self.random.uniform(0.05, 0.3, shape)[()] * (0.01 if is_confined else 1)
            if term.kind == "matrix":
                x = self.arrays.setdefault(term.source.name, self.random.normal(0.3, 1, (ROWS, COLUMNS)))
                if is_confined:
                    x[:, 0], self.arrays[term.name][0] = self.random.uniform(0.95, 1.05, ROWS), drawn[part.eta.name]
