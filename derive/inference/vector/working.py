"""What the working of a vector model keeps as it goes, and what each part contributes to it."""

from collections import ChainMap
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry, Indicator, Total, log, relation
from derive.algebra.notation import CONSTANT, DATA, Boxed, accented, call, equals
from derive.algebra.vector.nodes import WITHIN, Table, entry, over, plus
from derive.inference.claims import Holds, Root
from derive.inference.judge import Judge
from derive.inference.points import ArrayPoint
from derive.inference.steps import Claim, Step
from derive.inference.vector.stages import Stage
from derive.model.model import fresh
from derive.model.vector.parts import Indexed, VectorModel
from derive.model.vector.samples import COLUMNS, Sample

Range = tuple[sp.Symbol, sp.Expr]  # an index and its size


@dataclass(frozen=True)
class Loss:
    """The MLE or MAP estimate minimises `total`: the loss, plus the regulariser that the prior gives."""

    name: str
    loss: sp.Expr
    regulariser: sp.Expr  # 0 without a prior
    strengths: dict[str, sp.Expr]  # lambda -> its value, for the loss as it stands here

    @property
    def total(self) -> sp.Expr:
        return plus(self.loss, self.regulariser)


@dataclass(frozen=True)
class Solved:
    stage: Stage
    law: list[Step]  # the part's lines in the statement of the model
    steps: list[Step]
    estimates: dict[str, sp.Expr]
    log_likelihood: sp.Expr
    score: dict[str, sp.Expr]
    kind: str = "closed"
    loss: Loss | None = None
    derivations: list[Any] = field(default_factory=list)  # of the scalar models inside it
    log_prior: sp.Expr = sp.S.Zero  # up to a constant


class VectorWorking:
    def __init__(self, model: VectorModel, derive_scalar: Callable[[str, bool | None], Any]) -> None:
        self.model, self.derive_scalar = model, derive_scalar
        self.i, self.j, self.n = model.index, model.column, model.sizes[model.index]
        self.taken = {*model.names, *(index.name for index in (self.i, self.j, *model.letters.values()))}
        self.definitions: dict[sp.Symbol, sp.Expr] = {}
        self.statistics: list[sp.Symbol] = []  # the defined names that depend on the data alone
        self.sizes: dict[str, sp.Symbol] = {}
        self.sample = Sample(model)
        stand_ins = {self.hat(name): sp.Symbol(name) for name in model.sought}  # until an estimate has a formula
        self.points = ArrayPoint(self.sample.values, ChainMap(self.definitions, stand_ins))
        self.judge = Judge(self.points)
        self.unshown: list[Claim] = []  # what the function and the attributes rest on, besides the steps

    def name(self, *wishes: str) -> sp.Symbol:
        return fresh(self.taken, *wishes)

    def index(self, *wishes: str) -> sp.Symbol:
        """A letter that is bound by a sum, so that other parts may use it too."""
        return fresh(set(self.taken), *wishes)

    def size(self, key: str, count: int, *wishes: str, index: sp.Symbol | None = None) -> sp.Symbol:
        if key not in self.sizes:
            self.sizes[key] = self.model.sizes.get(index) or self.name(*wishes)
            self.points.values[self.sizes[key]] = np.float64(count)
        return self.sizes[key]

    def columns(self, data: str, *wishes: str) -> Range:
        return self.j, self.size(f"{data}[]", COLUMNS, *(wishes or ("m", "d")), index=self.j)

    def labels(self, name: str, index: sp.Symbol | None = None) -> Range:
        index = index or self.model.letters[name]
        return index, self.size(name, self.sample.count(name), index.name.upper(), "K", "C", index=index)

    def define(self, definition: sp.Expr, *wishes: str, is_statistic: bool = True) -> sp.Symbol:
        name = next((name for name, old in self.definitions.items() if old == definition), None)
        if name is None:
            self.definitions[name := self.name(*wishes)] = definition
            if is_statistic:
                self.statistics.append(name)
        return name

    def hat(self, name: sp.Symbol | str, formula: sp.Expr | None = None) -> sp.Symbol:
        hat = accented(sp.Symbol(str(name)), "hat")
        if formula is not None:
            self.definitions[hat] = formula
        return hat

    def boxed(self, name: sp.Symbol | str, indices: Sequence[sp.Expr], *sides: sp.Expr) -> Boxed:
        """An entry has no room for the tag MLE or MAP."""
        tag = "" if indices else "MAP" if self.model.has_priors else "MLE"
        return Boxed(equals(entry(accented(sp.Symbol(str(name)), "hat", tag), *indices), *sides))

    def result(self, name: sp.Symbol | str, indices: Sequence[sp.Expr], shown: sp.Expr, meaning: sp.Expr) -> Holds:
        line = self.boxed(name, indices, shown)
        return Holds(line, {line.args[0].args[0]: meaning})

    def root(self, name: sp.Symbol, indices: Sequence[sp.Expr], function: sp.Expr, *sides: sp.Expr) -> Root:
        """The boxed estimate at which a gradient is zero."""
        line, variable = self.boxed(name, indices, *sides), entry(name, *indices)
        return Root(line, {line.args[0].args[0]: variable}, function=function, variable=variable)

    def total(self, body: sp.Expr, by: Sequence[str] = (), kind: type = Total) -> sp.Expr:
        """Over the observations, or over those of one group."""
        return WITHIN[kind](body, self.i, self.n, *self._tests(by)) if by else kind(body, self.i, self.n)

    def _tests(self, by: Sequence[str]) -> list[sp.Basic]:
        return [relation(sp.Eq, self.observed(name), self.model.letters[name]) for name in by]

    def groups(self, by: Sequence[str]) -> list[Range]:
        return [self.labels(name) for name in by]

    def group_size(self, by: Sequence[str]) -> tuple[sp.Expr, list[Holds]]:
        """N_k, and the line that defines it, if it needs one."""
        if not by:
            return self.n, []
        count = self.total(sp.Mul(*map(Indicator, self._tests(by))))
        name = self.define(over(Table, count, *self.groups(by)), "N", "n", "N_group")
        size = Entry(name, *(self.model.letters[each] for each in by))
        return size, [Holds(equals(size, count))]

    def observed(self, name: str, rank: int = 1) -> sp.Expr:
        return entry(sp.Symbol(name), *(self.i, self.j)[:rank])

    def at_observation(self, parameter: Indexed, *more: sp.Expr) -> sp.Expr:
        """theta[c[i], j]"""
        indices = [*map(self.observed, parameter.by), *([self.j] if parameter.per_column else []), *more]
        return entry(sp.Symbol(parameter.name), *indices)

    def in_cell(self, parameter: Indexed, *more: sp.Expr) -> sp.Expr:
        """theta[k, j]"""
        indices = [
            *(self.model.letters[name] for name in parameter.by),
            *([self.j] if parameter.per_column else []),
            *more,
        ]
        return entry(sp.Symbol(parameter.name), *indices)


def log_posterior(*unknowns: sp.Basic) -> sp.Expr:
    return log(call("p", *unknowns, given=(DATA,)))


def up_to_a_constant(expr: sp.Expr) -> sp.Expr:
    return plus(expr, CONSTANT)
