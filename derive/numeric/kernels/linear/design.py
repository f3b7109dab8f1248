"""The design matrix of a regression."""

from typing import Any

import numpy as np
import sympy as sp
from scipy.linalg import qr, solve_triangular

from derive.algebra.nodes import Indicator, symbols_in
from derive.algebra.terms import split, terms
from derive.errors import DataError, NoEstimateError
from derive.inference.stages import Regression, Term
from derive.model.model import Model
from derive.numeric.compiler.entrywise import Program
from derive.numeric.compiler.passes import as_floats
from derive.numeric.data import BLOCK, Data, stretches
from derive.numeric.inputs import is_sparse, listed

SMALL = 50_000  # values; up to here a copy with the ones costs less than treating them apart
COLLINEAR = 1e-13
MOST_DENSE = 20_000_000  # values of a sparse matrix that may be written out


class Design:
    """A large matrix is not copied just to put a column of ones in front of it, or to widen its type."""

    def __init__(self, x: Any, has_ones: bool = False) -> None:
        self.x, self.has_ones, self.width = x, has_ones, x.shape[1] + has_ones

    def as_floats(self) -> "Design":
        return self if self.x.dtype == np.float64 else Design(as_floats(self.x), self.has_ones)

    def times(self, w: Any) -> Any:
        return self.x @ w[1:] + w[0] if self.has_ones else self.x @ w

    def back(self, r: Any) -> Any:
        """The transpose times r."""
        return np.concatenate([r.sum(0, keepdims=True), self.x.T @ r]) if self.has_ones else self.x.T @ r

    def gram(self, weights: Any = None) -> Any:
        x = as_floats(self.x)
        if weights is not None and type(x) is np.ndarray and x.shape[1] > 20 and weights.min() >= 0:
            rooted = x * np.sqrt(weights)[:, None]
            inner = rooted.T @ rooted  # a product with itself takes half the work
        else:
            inner = x.T @ x if weights is None else (x.T * weights) @ x
        inner = inner if type(inner) is np.ndarray else inner.toarray()
        if not self.has_ones:
            return inner
        matrix = np.empty((self.width, self.width))
        matrix[1:, 1:] = inner
        matrix[0] = matrix[:, 0] = self.back(np.ones(x.shape[0]) if weights is None else weights)
        return matrix

    def rows(self, which: Any) -> "Design":
        return Design(self.x[which], self.has_ones)

    def blocks(self) -> list[tuple[slice, "Design"]]:
        count, width = self.x.shape
        if count * width <= BLOCK or is_sparse(self.x):
            return [(slice(None), self)]
        return [(rows, self.rows(rows)) for rows in stretches(count, width, at_least=10 * width)]

    def full(self) -> Any:
        return np.column_stack([np.ones(len(self.x)), self.x]) if self.has_ones else as_floats(self.x)

    def dense(self) -> "Design":
        """Written out, unless it is too large for that."""
        is_small = is_sparse(self.x) and self.x.shape[0] * self.width <= MOST_DENSE
        return Design(self.x.toarray(), self.has_ones) if is_small else self

    def orthogonalised(self, free: Any) -> tuple["Design", Any]:
        """Columns far from 0, such as years, look collinear with the intercept. This gives the same fits without that.

        The `free` columns, which must be independent, become orthogonal to each other and to the rest. The matrix that
        is returned takes the new coefficients to the old, and changes only the free ones.
        """
        basis, count, dense = np.eye(self.width), self.x.shape[0], self.dense()
        if not free.any() or is_sparse(dense.x):
            return self, basis
        x = np.array(dense.full(), order="F")
        if free[0] and (x[:, 0] == 1).all():  # taking away a mean rounds less than the rotations do
            basis[0, 1:] = -x[:, 1:].mean(0)
            x[:, 1:] += basis[0, 1:]
        q, r = qr(x[:, free], mode="economic")
        new = np.empty_like(x)
        new[:, free], new[:, ~free] = q * count**0.5, x[:, ~free] - q @ (q.T @ x[:, ~free])
        change = np.eye(self.width)
        change[free] = solve_triangular(r, q.T @ (new - x * ~free))
        change[np.ix_(free, free)] = solve_triangular(r, np.eye(len(r))) * count**0.5
        return Design(new), basis @ change


class Terms:
    """Builds the design for some data, and takes a vector of coefficients apart."""

    def __init__(self, part: Regression, model: Model) -> None:
        self.part, self.model, self.has_intercept = part, model, part.terms[0].source == 1
        self.formulas = Program([part.offset, *(t.source if t.kind == "column" else sp.S.One for t in part.terms)])
        self.has_offset = part.offset != 0

    def design(self, data: Data) -> tuple[Design, Any, list[int]]:
        """Also the offset, and the number of columns of each term."""
        offset, *columns = self.formulas(data.values)
        blocks = [self._block(term, column, data) for term, column in zip(self.part.terms, columns, strict=True)]
        widths = [block.shape[1] if block.ndim else 1 for block in blocks]
        if self.has_offset:
            _require_a_value(self.part.offset, offset)
        is_dense = not any(map(is_sparse, blocks))
        has_ones = self.has_intercept and len(blocks) > 1 and (data.n * sum(widths) > SMALL or not is_dense)
        join = _side_by_side if is_dense else _sparse_side_by_side
        return Design(join(blocks[has_ones:], widths[has_ones:], data.n), has_ones), offset, widths

    def _block(self, term: Term, column: Any, data: Data) -> Any:
        """A table, or one number for a whole column."""
        if term.kind == "matrix":
            return data.values[term.source.name]
        if term.kind == "groups":
            name = term.source.name
            return _members(data.codes[name] + np.zeros(data.n, int), len(data.labels[name]))
        if term.kind == "other":
            return self._of_slope(term, data)
        if term.source.args:
            _require_a_value(term.source, column)
        return column[:, None] if column.ndim else column

    def _of_slope(self, term: Term, data: Data) -> Any:
        """A column for each group is 0 outside that group, so a large table of them is sparse."""
        assert term.each is not None
        values, rows = data.contraction(self.model, {name.name for name in symbols_in(term.slope)}), self.part.rows
        found: Any = 0
        for summand in terms(term.slope):
            mark = split(summand, term.each[:1])[1]
            if isinstance(mark, Indicator):
                codes = data.codes[mark.args[0].lhs.base.name] + np.zeros(data.n, int)
                found = _members(codes, int(values(term.each[1])), values(summand / mark, [rows])) + found
            else:
                found = values(summand, [rows, term.each]) + found
        _require_a_value(term.slope, found.sum(1))
        return found

    def split(self, w: Any, widths: list[int]) -> dict[str, Any]:
        """The coefficients run along the first axis; in the results, classes come first."""
        found, start = {}, 0
        for term, width in zip(self.part.terms, widths, strict=True):
            found[term.name], start = w[start] if term.kind == "column" else w[start : start + width].T, start + width
        return found

    def joined(self, data: Data) -> Any:
        parts = [data.values[term.name] for term in self.part.terms]
        return np.concatenate(
            [np.asarray(w)[None] if t.kind == "column" else w.T for t, w in zip(self.part.terms, parts, strict=True)]
        )

    def axes(self, data: Data) -> dict[str, list[Any]]:
        return {
            term.name: [data.places(self.model, axis) for axis in self.model.shapes[sp.Symbol(term.name)][-1:]]
            if term.each
            else []
            for term in self.part.terms
        }

    def require_independent(self, design: Design, among: Any, data: Data) -> None:
        """Raise, with the names of the columns, if those marked are linearly dependent."""
        chosen = among.nonzero()[0]
        if not len(chosen):
            return
        if data.n < len(chosen):
            raise NoEstimateError(
                f"no estimate: collinear columns, with {len(chosen)} coefficients for only {data.n} observations; "
                "a prior on them would settle it",
                cause="flat",
            )
        design = design.dense()
        columns = design.gram()[chosen][:, chosen] if is_sparse(design.x) else design.full()[:, chosen]
        root, order = qr(columns / (np.linalg.norm(columns, axis=0) + 1e-300), mode="r", pivoting=True)
        rank = int((np.abs(root.diagonal()) > COLLINEAR).sum())
        if rank < len(chosen):
            shares = np.linalg.solve(root[:rank, :rank], root[:rank, rank])
            names = self._column_names(data)
            culprits = [names[chosen[at]] for at in sorted([*order[:rank][np.abs(shares) > 1e-7], order[rank]])]
            what = (
                f"{listed(culprits[:8])} are collinear"
                if len(culprits) > 1
                else f"{culprits[0]} is all zero (empty, or collinear with anything)"
            )
            raise NoEstimateError(
                f"no estimate: {what}, so many coefficients fit equally well; drop a column, or add a normal prior",
                cause="flat",
                name=self.owner(int(chosen[order[rank]]), data),
            )

    def owner(self, column: int, data: Data) -> str:
        """The unknown that holds a column's coefficient."""
        axes = self.axes(data)
        return str(np.repeat(list(axes), [len(each[0]) if each else 1 for each in axes.values()])[column])

    def _column_names(self, data: Data) -> list[str]:
        names = []
        for term, axes in zip(self.part.terms, self.axes(data).values(), strict=True):
            if term.kind == "column":
                names.append("the intercept" if term.source == 1 else str(term.source))
            else:
                form = {"matrix": "column {0} of {1}", "groups": "the group with {1} = {0}"}.get(term.kind, "{1}[{0}]")
                names += [form.format(label, term.source) for label in axes[0]]
        return names


def _members(codes: Any, count: int, entries: Any = 1.0) -> Any:
    """The table with one entry in each row, in the column of its group."""
    if len(codes) * count <= BLOCK:
        return np.equal.outer(codes, np.arange(count)) * np.reshape(entries, (-1, 1))
    from scipy.sparse import csr_array

    return csr_array((entries + np.zeros(len(codes)), codes, np.arange(len(codes) + 1)), (len(codes), count))


def _require_a_value(formula: sp.Expr, values: Any) -> None:
    if not (finite := np.isfinite(values)).all():
        raise DataError(f"{formula} has no finite value for observation {np.argmin(finite)}", name=str(formula))


def _side_by_side(blocks: list[Any], widths: list[int], count: int) -> Any:
    if len(blocks) == 1 and blocks[0].ndim:
        return blocks[0]
    table, start = np.empty((count, sum(widths)), order="F"), 0
    for block, width in zip(blocks, widths, strict=True):
        table[:, start : start + width], start = block, start + width
    return table


def _sparse_side_by_side(blocks: list[Any], widths: list[int], count: int) -> Any:
    from scipy.sparse import csr_array, hstack

    tables = [csr_array(block if block.ndim else np.full((count, 1), block), dtype=float) for block in blocks]
    return tables[0] if len(tables) == 1 else hstack(tables, format="csr")
