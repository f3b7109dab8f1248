"""The linear predictors of a model, such as a + b*z[i] + c*z[i]^2, and the model with other columns in their place.

Where z is a calendar year, 1, z and z^2 are all but collinear: the normal equations lose their digits, exponentials
overflow, and Newton's method cannot see the curvature. Orthogonal columns that span the same space have none of that.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import sympy as sp

from derive.algebra.bounds import above
from derive.algebra.collecting import collect
from derive.algebra.nodes import Entry, Group, Reduction, Smallest, Total, symbols_in
from derive.algebra.terms import ZERO, depends, find, slack, substitute, terms, terms_in, ungroup
from derive.inference.objective import Objective
from derive.inference.search import whole_search
from derive.inference.solution import Solution
from derive.model.model import Model


@dataclass(frozen=True)
class Predictor:
    index: sp.Symbol
    columns: dict[sp.Symbol, sp.Expr]  # by coefficient: the intercept, the others that are free, then the bounded
    free: int  # how many have no bounds. Only their columns are taken out of the others, so bounds stay as they are

    @cached_property
    def new_columns(self) -> list[Entry]:
        return [Entry(sp.Symbol(f"#column of {name}"), self.index) for name in list(self.columns)[1:]]

    @cached_property
    def new_coefficients(self) -> list[sp.Symbol]:
        return [sp.Dummy(name.name) if at < self.free else name for at, name in enumerate(self.columns)]

    @cached_property
    def mixing(self) -> dict[tuple[int, int], sp.Symbol]:
        """(j, k) -> how much of the old column j is in the new column k."""
        names = list(self.columns)
        return {
            (j, k): sp.Symbol(f"#{names[j]} in {names[k]}") for j in range(self.free) for k in range(j + 1, len(names))
        }

    @property
    def inputs(self) -> list[sp.Symbol]:
        return [*(column.base for column in self.new_columns), *self.mixing.values()]

    def old_coefficients(self, new: list[sp.Symbol]) -> dict[sp.Symbol, sp.Expr]:
        return {
            name: new[at] + sp.Add(*(share * new[k] for (j, k), share in self.mixing.items() if j == at))
            for at, name in enumerate(list(self.columns)[: self.free])
        }

    def in_new_columns(self, formula: sp.Basic) -> sp.Basic:
        """A formula in the predictor alone stays the same if the intercept takes the whole of it."""
        (intercept, *others), (constant, *slopes) = self.columns, self.new_coefficients
        whole = Group(constant + sp.Add(*map(sp.Mul, slopes, self.new_columns)))
        return substitute(formula, {intercept: whole, **dict.fromkeys(others, ZERO)})


def predictors_of(model: Model) -> list[Predictor]:
    """Those with an intercept that has no bounds, whose coefficients the observations meet nowhere else."""
    indexed = [each for each in model.conditions if model.index_of(each) is not None]
    formulas = sp.Tuple(*(law.density for law in model.observations), *indexed, model.likelihood or ZERO)
    bounds = sp.Tuple(*(each for each in model.conditions if each not in indexed))
    bounded = [unknown for unknown in model.sought if depends(bounds, [unknown]) or model.is_discrete(unknown)]
    sums = {node: _columns(node, model) for node in find(formulas, sp.Add, model.sought)}
    found: list[Predictor] = []
    for line in sums.values():
        intercept = _intercept(line, bounded)
        covariates = [name for name, column in line.items() if name != intercept and depends(column, model.sizes)]
        if intercept is None or not covariates or any(intercept in each.columns for each in found):
            continue
        names = [intercept, *sorted(covariates, key=lambda name: (name in bounded, model.sought.index(name)))]
        columns = {name: line[name] / line[intercept] for name in names}
        indices = symbols_in(sp.Tuple(*columns.values())) & model.sizes.keys()
        if len(indices) == 1 and _only_together(columns, formulas, sums):
            found.append(Predictor(*indices, columns, sum(name not in bounded for name in names)))  # type: ignore[call-arg]
    return found


def _intercept(line: dict[sp.Symbol, sp.Expr], bounded: list[sp.Symbol]) -> sp.Symbol | None:
    """A column that divides the others will do: b*z + c*z^2 is z*(b + c*z)."""
    free = [name for name in line if name not in bounded]
    constants = [name for name in free if line[name].is_Number]
    divisors = [name for name in free if all(sp.denom(each / line[name]).is_Number for each in line.values())]
    return next(iter(constants + divisors), None)


def _columns(node: sp.Expr, model: Model) -> dict[sp.Symbol, sp.Expr]:
    """The unknowns in which a sum is linear, each with its factor of data."""
    plain = [term for term in terms(node) if len(symbols_in(term) & {*model.sought}) == 1]
    line = collect(sp.Add(*plain), model.sought)
    rest = sp.Tuple(*(term for term in terms(node) if term not in plain), *(key for key in line if not key.is_Symbol))
    return {
        name: ungroup(line[name])
        for name in model.sought
        if name in line and not depends(rest, [name]) and not find(line[name], Reduction)
    }


def _only_together(columns: dict[sp.Symbol, sp.Expr], formulas: sp.Tuple, sums: dict[sp.Expr, dict]) -> bool:
    intercept = next(iter(columns))
    multiples = [
        node
        for node, line in sums.items()
        if all(name in line for name in columns)
        and all(ungroup(line[name] / line[intercept]) == ungroup(column) for name, column in columns.items())
    ]
    return not depends(substitute(formulas, {node: sp.Dummy() for node in multiples}), columns)


def in_new_columns(objective: Objective, solution: Solution, predictors: list[Predictor]) -> tuple[Model, Solution]:
    """The model that takes the new columns and the mixing as inputs too, and its solution by one search."""
    model, search = objective.problem.work.model, whole_search(objective)
    coefficients = [name for each in predictors for name in each.columns]
    renamed = {old: new for each in predictors for old, new in zip(each.columns, each.new_coefficients, strict=True)}
    unknowns = tuple(renamed.get(unknown, unknown) for unknown in search.unknowns)

    def changed(formula: sp.Expr) -> sp.Expr:
        for predictor in predictors:
            formula = predictor.in_new_columns(formula)
        return formula

    old = {name: value for each in predictors for name, value in each.old_coefficients(each.new_coefficients).items()}
    parts = [substitute(objective.log_prior, {name: Group(value) for name, value in old.items()})]
    for law, density in zip(model.observations, objective.log_densities, strict=True):
        parts += [
            _over_sample(Total, term, law.variable, model) for term in terms(terms_in(changed(density), unknowns))
        ]
    coupled = [each for each in search.coupled if not (depends(each, coefficients) and find(each, Reduction))]
    for each in model.conditions:
        if depends(each, coefficients) and model.index_of(each) is not None:
            coupled.append(above(_over_sample(Smallest, changed(slack(each)), each, model), 0, False))
    search = replace(
        search,
        unknowns=unknowns,
        objective=terms_in(sp.Add(*parts), unknowns),
        coupled=tuple(coupled),
    )
    named = {name: value for name, value in solution.definitions.items() if name not in solution.hats.values()}
    definitions = named | {solution.hats[name]: substitute(value, solution.hats) for name, value in old.items()}
    added = [symbol.name for each in predictors for symbol in each.inputs]
    wider = replace(
        model,
        names=model.names | {*added},
        data=(*model.data, *(column for each in predictors for column in each.new_columns)),
        known=(*model.known, *(share for each in predictors for share in each.mixing.values())),
    )
    return wider, replace(solution, kind="numeric", definitions=definitions, needs=(), search=search)


def _over_sample(kind: type, body: sp.Expr, variable: sp.Basic, model: Model) -> sp.Expr:
    """Over the sample that the variable's index runs through, if it has one."""
    if (index := model.index_of(variable)) is None:
        return body
    if not depends(body, [index]):
        return model.sizes[index] * body if kind is Total else body
    return kind(body, index, model.sizes[index])
