"""Parameters by group or column: the log-likelihood splits into cells, and the scalar engine solves one cell."""

from functools import partial
from typing import Any

import numpy as np
import sympy as sp

from derive.algebra.calculus import derivative
from derive.algebra.logs import logarithm
from derive.algebra.nodes import Entry, Reduction, Total, log, symbols_in
from derive.algebra.notation import Boxed, call, equals, words
from derive.algebra.terms import depends, find, rewrite, substitute, ungroup
from derive.algebra.vector.nodes import Across, Table, entry, over, plus
from derive.algebra.vector.value import value
from derive.errors import UnsupportedError
from derive.inference.claims import Holds
from derive.inference.identifiability import level_direction
from derive.inference.steps import Step, step
from derive.inference.vector.embedding import incompleteness, passage, spelled_out, stated
from derive.inference.vector.stages import ByLevel
from derive.inference.vector.working import Range, Solved, VectorWorking
from derive.model.vector.groups import is_within
from derive.model.vector.parts import Grouped, Indexed, Level


def solve_groups(part: Grouped, work: VectorWorking) -> Solved:
    return _Groups(part, work).solved()


class _Groups:
    def __init__(self, part: Grouped, work: VectorWorking) -> None:
        self.part, self.work, self.model = part, work, part.scalar
        self.columns = [work.columns(part.data)] if part.rank == 2 else []
        self.derivations = [level.excerpt.read(work.derive_scalar) for level in part.levels]
        self.data = {
            each: work.observed(each.base.name, work.model.inputs[each.base.name].ranks[0]) for each in self.model.data
        }
        self.unknowns = [sp.Symbol(each.name) for each in part.parameters if each.sought]
        self.alternate = any(self._looks_ahead(at) for at in range(len(part.levels)))
        self.log_density = logarithm(self.model.observations[0].density, self.model.facts, self.model.sought)

    def _looks_ahead(self, at: int) -> bool:
        """Whether a level's estimate depends on the unknowns of a later one."""
        derivation, later = (
            self.derivations[at],
            [sp.Symbol(n) for level in self.part.levels[at + 1 :] for n in level.unknowns],
        )
        formulas = sp.Tuple(*(spelled_out(each, derivation) for each in derivation.estimates.values()))
        return bool(later) and (derivation.kind == "numeric" or depends(formulas, later))

    def _lifted(self, expr: sp.Basic, level: Level | None = None) -> sp.Basic:
        """With the indices back: those of the cell, for what is constant in it, and else those of the observation."""
        work, meanings = self.work, dict(self.data)
        for each in self.part.parameters:
            in_cell = level is not None and is_within(each, level.by, level.per_column)
            lifted = work.in_cell(each) if in_cell else work.at_observation(each)
            meanings |= {sp.Symbol(each.name): lifted, Entry(sp.Symbol(each.name), work.i): lifted}
        return substitute(self.model.in_own_symbols(expr), meanings)

    def _ranges(self, level: Level | Indexed) -> list[Range]:
        return [*self.work.groups(level.by), *self.columns * level.per_column]

    def _in_cell(self, body: sp.Expr, level: Level, kind: type = Total) -> sp.Expr:
        pooled = [] if level.per_column else self.columns
        return self.work.total(over(Across, body, *pooled), level.by, kind)

    def solved(self) -> Solved:
        stage, steps, estimates = self._stage(), [], dict[str, sp.Expr]()
        if stage.whole and stage.whole.kind == "none":
            self._require_a_tie_for_all_groups(stage.whole)
            steps = [step("pooled_has_none"), *passage(stage.whole, {}, True, True)]
        for at, (level, derivation) in enumerate(
            zip(self.part.levels, self.derivations, strict=True) if not steps else ()
        ):
            restoring, found = self._restored(level, derivation)
            steps += [
                *self._opening(at),
                *passage(derivation, self._meanings(level), at == 0, not restoring and not self.alternate),
                *restoring,
            ]
            estimates |= found
        kinds = {each.kind for each in (*self.derivations, stage.whole) if each}
        kind = "none" if "none" in kinds else "numeric" if self.alternate or "numeric" in kinds else "closed"
        if self.alternate and kind != "none":
            steps.append(step("alternate"))
        ell = self.work.total(over(Across, self._lifted(self.log_density), *self.columns))
        score, log_prior = self._score(), self._log_prior()
        return Solved(stage, self._law(), steps, estimates, ell, score, kind, None, self.derivations, log_prior)

    def _require_a_tie_for_all_groups(self, whole: Any) -> None:
        """Several groups may tell apart what one cannot, unless each unknown can move at a rate of its own."""
        direction = level_direction(whole.objective)
        if not direction or any(symbols_in(rate) - {unknown} for unknown, rate in direction.items()):
            problem = "these unknowns have no estimate with one group, and derive cannot tell whether more groups help"
            raise UnsupportedError(problem, None, "give them all the same indices, or make the shared ones known")

    def _level_of(self, unknown: sp.Symbol) -> Level:
        return next(level for level in self.part.levels if self.model.own(unknown).name in level.unknowns)

    def _log_prior(self) -> sp.Expr:
        terms = []
        for law in self.model.priors:
            level, each = self._level_of(law.variable), logarithm(law.density, self.model.facts, self.model.sought)
            terms.append(over(Across, self._lifted(each, level), *self._ranges(level)))
        return plus(*terms)

    def _stage(self) -> ByLevel:
        later = [u for u in self.model.sought if self.model.own(u).name not in self.part.levels[0].unknowns]
        is_tied = any(depends(each, later) and len(symbols_in(each)) > 1 for each in self.model.conditions)
        whole = self.part.whole.read(self.work.derive_scalar) if self.alternate or is_tied else None
        is_rough = any(
            find(self.log_density, kind, self.model.sought) for kind in (sp.Abs, sp.Piecewise, sp.Max, sp.Min)
        )
        is_rough |= depends(sp.Tuple(*self.model.observations[0].support), self.model.sought)
        if (
            self.alternate
            and whole
            and whole.kind != "none"
            and (is_rough or self.model.integers and any(map(self.model.is_discrete, self.model.sought)))
        ):
            problem = "these unknowns depend on each other across the groups, and the likelihood is not smooth"
            raise UnsupportedError(problem, None, "give them all the same indices, or make the shared ones known")
        starts = {name.name: float(np.ravel(self.work.sample.arrays[name.name])[0]) for name in self.unknowns}
        return ByLevel(self.part, tuple(self.derivations), self.alternate, whole, starts)

    def _law(self) -> list[Step]:
        work, law = self.work, self.model.observations[0]
        x = self.data[law.variable]
        labels = dict.fromkeys(name for each in self.part.parameters for name in each.by)
        label = call(
            "p",
            x,
            given=(*map(work.observed, labels), *(u for u in self.unknowns if depends(self._lifted(law.density), [u]))),
        )
        steps = [stated(law, label, self._lifted, "scalar_law"), *incompleteness(self.model, self._lifted)]
        for prior in self.model.priors:
            level = self._level_of(prior.variable)
            variable = self._lifted(prior.variable, level)
            rule = "entry_prior" if self._ranges(level) else "one_prior"
            steps.append(stated(prior, call("p", variable), partial(self._lifted, level=level), rule))
        return steps

    def _opening(self, at: int) -> list[Step]:
        work, level = self.work, self.part.levels[at]
        ranges, own = self._ranges(level), [self._lifted(sp.Symbol(name), level) for name in level.unknowns]
        [size] = self.derivations[at].model.sizes.values()
        x, names = sp.Symbol(self.part.data), [*map(sp.Symbol, level.unknowns)]
        others = [self._lifted(u, level) for u in self.unknowns if u not in names]
        held = (
            step("held_fixed", others=[u for u in self.unknowns if u not in names])
            if others and (at == 0 or self.alternate)
            else ""
        )
        steps = [step("next_level", unknowns=names, put=held or step("with_estimates"))] if at > 0 else []
        if ranges:
            parameters = [self._lifted(self.model.in_own_symbols(u)) for u in self.model.sought]
            each = log(call("p", self.data[self.model.observations[0].variable], given=tuple(parameters)))
            in_cell = {self._lifted(u): self._lifted(u, level) for u in self.unknowns}
            cell = self._in_cell(substitute(each, in_cell), level)
            whole = work.total(over(Across, each, *self.columns))
            line = equals(call("ell", *self.unknowns), whole, over(Across, cell, *ranges))
            claim = self._split(line, each, substitute(each, in_cell), level)
            steps.append(step("split_cells" if at == 0 else "split_again", claim, own=own))
            sample = sp.Tuple(Entry(x, sp.S.One), words("…"), Entry(x, size))
            steps.append(
                step("one_cell", indices=[index for index, _ in ranges], sample=sample, held=held if at == 0 else "")
            )
        elif self.columns:
            steps.append(step("pool_columns", size=equals(size, work.n * self.columns[0][1])))
        varying = [
            Entry(sp.Symbol(each.name), work.i)
            for each in self.part.parameters
            if not is_within(each, level.by, level.per_column)
        ]
        return steps + (
            [step("own_values", values=varying, index=work.i)] if varying and not self._meanings(level) else []
        )

    def _split(self, line: sp.Basic, term: sp.Expr, term_in_cell: sp.Expr, level: Level) -> Holds:
        """The sample's parameters may put data outside a support, so a product of all the entries stands for a term."""
        probe = sp.Mul(*self.model.data, *self.unknowns)
        whole = self.work.total(over(Across, self._lifted(probe), *self.columns))
        return Holds(line, {line.args[0]: whole, term_in_cell: self._lifted(probe, level), term: self._lifted(probe)})

    def _hats(self, level: Level) -> dict[sp.Basic, sp.Basic]:
        return {name: self.work.hat(name) for name in self.unknowns if name.name not in level.unknowns}

    def _meanings(self, level: Level) -> dict[sp.Basic, sp.Basic]:
        """Where the observations keep their numbers, a covariate mu[i] is written as the estimate for its group."""
        if self._ranges(level) or self.columns:
            return {}
        varying = [Entry(sp.Symbol(each.name), self.work.i) for each in self.part.parameters if each.by]
        return {each: substitute(self._lifted(each), {} if self.alternate else self._hats(level)) for each in varying}

    def _restored(self, level: Level, derivation: Any) -> tuple[list[Step], dict[str, sp.Expr]]:
        """The cell's formulas with their indices back."""
        work, ranges = self.work, self._ranges(level)
        hats = {name: work.hat(name) for name in level.unknowns}
        is_pooled = bool(self.columns) and not level.per_column
        formulas = {
            name: spelled_out(derivation.estimates[name], derivation) for name in hats if name in derivation.estimates
        }
        is_order = any(not isinstance(node, Total) for node in find(sp.Tuple(*formulas.values()), Reduction))
        if derivation.kind != "closed" or (is_pooled and is_order) or (not self.alternate and self._lacks_hats(level)):
            return ([step("each_cell")] if ranges and derivation.kind != "none" else []), hats
        count, counting = work.group_size(level.by)
        [size] = derivation.model.sizes.values()
        indices, lines, found = [index for index, _ in ranges], [], dict[str, sp.Expr]()
        sizes = {size: count * self.columns[0][1] if is_pooled else count}
        for name, formula in formulas.items():
            named = {
                derivation.estimates[done]: sp.Symbol(f"{done}#")
                for done in found
                if not self.alternate and str(derivation.estimates[done]) in derivation.statistics
            }
            lifted = self._lifted(spelled_out(derivation.estimates[name], derivation, named), level)
            lifted = rewrite(substitute(lifted, sizes), lambda node: self._over_cell(node, level))
            lifted = substitute(lifted, {sp.Symbol(f"{done}#"): entry(hats[done], *indices) for done in found})
            lifted = lifted if self.alternate else substitute(lifted, self._hats(level))
            found[name] = over(Table, lifted, *ranges)
            work.hat(name, None if self.alternate else found[name])
            lines.append(self._result(name, indices, lifted, self._in_first_cell(level, formula, size)))
        names = step("with_size", definition=counting[0]) if level.by else ""
        steps = [step("restore_indices", *lines, names=names)] if ranges or self.columns else []
        return steps, hats if self.alternate else found

    def _result(self, name: str, indices: list[sp.Symbol], formula: sp.Expr, in_first_cell: float) -> Holds:
        """A variance is stated as such. Nothing is boxed that still depends on another unknown."""
        is_root = formula.is_Pow and formula.exp == sp.S.Half and sp.Symbol(name) in self.model.squares.values()
        shown, power = (ungroup(formula.base), 2) if is_root else (formula, 1)
        hat = self.work.boxed(name, indices, shown).args[0].args[0] ** power
        line = equals(hat, shown)
        meaning = sp.Float(in_first_cell**power) if np.isfinite(in_first_cell) else shown
        return Holds(line if self.alternate else Boxed(line), {hat: meaning}, given=dict.fromkeys(indices, 1.0))

    def _lacks_hats(self, level: Level) -> bool:
        earlier = self.part.levels[: self.part.levels.index(level)]
        return any(self.work.hat(name) not in self.work.definitions for each in earlier for name in each.unknowns)

    def _over_cell(self, node: sp.Basic, level: Level) -> sp.Basic:
        is_own = isinstance(node, Reduction) and node.index == self.work.i and len(node.args) == 3
        return self._in_cell(node.body, level, type(node)) if is_own else node

    def _in_first_cell(self, level: Level, formula: sp.Expr, size: sp.Symbol) -> float:
        """What the scalar formula gives on that cell's data."""
        work, points = self.work, self.work.points
        rows = np.all([work.sample.codes[name] == 1 for name in level.by] or [[True] * int(points.of(work.n))], axis=0)
        values: dict[sp.Basic, Any] = {}
        for name in symbols_in(formula) - {size}:
            is_entry = any(each.base == name for each in find(formula, Entry))
            lifted = self._lifted(Entry(name, work.i) if is_entry else name)
            lifted = lifted if self.alternate else substitute(lifted, self._hats(level))
            cell = points.of(over(Table, lifted, (work.i, work.n), *self.columns))[rows]
            cell = cell[:, 0] if level.per_column else cell.ravel()
            values[name] = cell if is_entry else cell[0]
        count = rows.sum() * (points.of(self.columns[0][1]) if self.columns and not level.per_column else 1.0)
        return float(value(formula, {**values, size: count}))

    def _score(self) -> dict[str, sp.Expr]:
        score = {}
        log_prior = sp.Add(*(logarithm(law.density, self.model.facts, self.model.sought) for law in self.model.priors))
        for unknown in (u for u in self.model.sought if not self.model.is_discrete(u)):
            level = self._level_of(unknown)
            data, prior = (
                self._lifted(derivative(each, unknown) * self.model.jacobian(unknown), level)
                for each in (self.log_density, log_prior)
            )
            score[self.model.own(unknown).name] = over(Table, self._in_cell(data, level) + prior, *self._ranges(level))
        return score
