"""What Python and R need beyond scalar programs: matrices, functions as values, and named arguments."""

import ast
from collections.abc import Iterator
from typing import Any, ClassVar

from derive.export import library
from derive.export.expressions import CHOICE, COMPARISON, PRODUCT, SUM, Form, Text, text
from derive.export.printer import Printer
from derive.export.python import Python
from derive.export.r import R
from derive.export.tree import callee
from derive.export.vector.program import notes, program
from derive.export.vector.writer import Closure, Writer

# NumPy, then R. Places count from 0 in both, and `flat` and `as_rows` go row by row.
ARRAYS: dict[str, tuple[Form, Form]] = {
    "size": ("np.size({0})", "length({0})"),
    "rows": ("len({0})", "NROW({0})"),
    "columns": ("{0:9}.shape[1]", "ncol({0})"),
    "flat": ("np.ravel({0})", "as.vector(aperm(as.array({0})))"),
    "as_rows": ("np.reshape({0}, (-1, {1}))", "matrix({0}, ncol = {1}, byrow = TRUE)"),
    "positions": ("np.arange({0})", ("seq_len({0}) - 1", SUM)),
    "quotient": (("{0:6} // {1:7}", PRODUCT), ("{0:9} %/% {1:9}", PRODUCT)),
    "matrix_of_zeros": ("np.zeros(({0}, {1}))", "matrix(0, {0}, {1})"),
    "beside": ("np.column_stack([{0}, {1}])", "cbind({0}, {1}, deparse.level = 0)"),
    "as_columns": ("np.column_stack({0})", "matrix({0}, nrow = {1})"),
    "above": ("np.vstack([{0}, {1}])", "rbind({0}, {1})"),
    "joined": ("np.append({0}, {1})", "c({0}, {1})"),
    "down": ("{0:9}[:, None]", "{0}"),
    "across": ("{0}", "rep({0}, each = {1})"),
    "take_rows": ("{0:9}[{1}]", "{0:9}[{1:5} + 1, , drop = FALSE]"),
    "take_columns": ("{0:9}[:, {1}]", "{0:9}[, {1:5} + 1, drop = FALSE]"),
    "square_of": ("{0}[np.ix_({1}, {1})]", "{0}[{1:5} + 1, {1:5} + 1, drop = FALSE]"),
    "set_row": ("{0}[{1}] = {2}", "{0}[{1:5} + 1, ] <- {2}"),
    "diagonal": ("np.diag({0})", "diag({0}, length({0}))"),
    "diagonal_of": ("np.diag({0})", "diag({0})"),
    "transposed": ("{0:9}.T", "t({0})"),
    "times": (("{0:6} @ {1:7}", PRODUCT), "drop({0:9} %*% {1:9})"),
    "product": (("{0:6} @ {1:7}", PRODUCT), ("{0:9} %*% {1:9}", PRODUCT)),
    "cross": (("{0:9}.T @ {1:7}", PRODUCT), "crossprod({0}, {1})"),
    "outer": ("np.outer({0}, {1})", "outer({0}, {1})"),
    "matches": (("1.0 * np.equal.outer({0}, {1})", PRODUCT), ('1 * outer({0}, {1}, "==")', PRODUCT)),
    "solve": ("np.linalg.solve({0}, {1})", "solve({0}, {1}, tol = 0)"),
    "back_solve": ("np.linalg.solve({0}, {1})", "backsolve({0}, {1})"),
    "triangle": ('np.linalg.qr({0}, mode="r")', "qr.R(qr({0}, tol = 0))"),
    "cholesky": ("np.linalg.cholesky({0}).T", "chol({0})"),
    "eigenvalues": ("np.linalg.eigvalsh({0})", "eigen({0}, symmetric = TRUE, only.values = TRUE)$values"),
    "column_sums": ("np.sum({0}, axis=0)", "colSums({0})"),
    "row_sums": ("np.sum({0}, axis=1)", "rowSums({0})"),
    "row_maxima": ("np.max({0}, axis=1)", '{0}[cbind(seq_len(nrow({0})), max.col({0}, "first"))]'),
    "any_of": ("np.any({0})", "any({0})"),
    "which": ("np.flatnonzero({0})", ("which({0}) - 1", SUM)),
    "pick": ("np.where({0}, {1}, {2})", "ifelse({0}, {1}, {2})"),
    "both": (("{0:9} & {1:9}", CHOICE), ("{0:4} & {1:4}", CHOICE)),
    "either": (("{0:9} | {1:9}", CHOICE), ("{0:4} | {1:4}", CHOICE)),
    "larger": ("np.maximum({0}, {1})", "pmax({0}, {1})"),
    "smaller": ("np.minimum({0}, {1})", "pmin({0}, {1})"),
    "sorted_set": ("np.unique({0})", 'sort(unique(as.vector({0})), method = "radix")'),
    "ranked": ('np.argsort({0}, kind="stable")', ("order({0}) - 1", SUM)),
    "is_among": ("np.isin({0}, {1})", ("{0} %in% {1}", COMPARISON)),
    "codes_of": ("np.searchsorted({1}, {0})", ("match({0}, {1}) - 1", SUM)),
    "no_codes": ("np.zeros({0}, int)", "numeric({0})"),
    "tally": ("np.bincount({0}, minlength={1})", "tabulate({0:5} + 1, {1})"),
    "members": (
        'np.split(np.argsort({0}, kind="stable"), np.cumsum(np.bincount({0}, minlength={1}))[:-1])',
        "split(seq_along({0}) - 1, factor(as.integer({0}), seq_len({1}) - 1L))",
    ),
    "member": ("{0}[{1}]", "{0}[[{1:5} + 1]]"),
    "lookup": ("{0}[{1}]", "{0}[[{1}]]"),
    "tuple": ("[{0}]", "c({0})"),
    "lambda": (("lambda {0}: {1}", CHOICE), ("function({0}) {1}", CHOICE)),
    "fail": ("raise ValueError({0} + {1})", "stop({0}, {1}, call. = FALSE)"),
    "result": ("{0}", "{0}"),
    "as_float": ("float({0})", "{0}"),
}


class WithArrays(Printer):
    SCALAR: ClassVar[type[Printer]]  # writes the estimator of one group

    def code(self) -> list[str]:
        writer = Writer(self.recipe, self.names, self.SCALAR)
        body = program(writer)
        self.optional = writer.optional
        helpers = library.needed(body, {}, writer.settings, self.FORMS)
        nodes: list[Any] = [each for tree in (*body, *helpers) for each in ast.walk(tree)]
        self.failures = [*(each.exc.value for each in nodes if hasattr(each, "exc")), *writer.failures]
        called = set(map(callee, nodes))
        inner = [line for lines in writer.functions for line in ("",) * self.GAP + tuple(lines)]
        return self.file(body, [*self.natives(sorted(called)), *self.definitions(helpers), *inner])

    def notes(self) -> list[str]:
        return notes(self.recipe, self.names, self.failures, self.usage())

    def reading(self) -> Iterator[str]:
        return iter(())

    def _Constant(self, node: Any) -> Text:
        return text(self.quoted(node.value)) if isinstance(node.value, str) else super()._Constant(node)

    def _Tuple(self, node: ast.Tuple) -> Text:
        return self.form("tuple", ", ".join(map(self.show, node.elts)))

    def _Lambda(self, node: ast.Lambda) -> Text:
        return self.form("lambda", ", ".join(each.arg for each in node.args.args), self.show(node.body))

    def _Closure(self, node: Closure) -> list[str]:
        head = self.form("function", node.name, ", ".join(each.arg for each in node.args.args))
        return self.opened(head, self.block(node.body))

    def _Call(self, node: Any) -> Text:
        if node.keywords:
            arguments = (self.form("entry", each.arg, self.show(each.value)) for each in node.keywords)
            return text(f"{callee(node)}({', '.join(arguments)})")
        if self.kinds.get(callee(node)) == "function":
            return text(f"{callee(node)}({', '.join(map(self.show, node.args))})")
        return super()._Call(node)


class VectorPython(WithArrays, Python):
    SCALAR = Python
    FORMS = Python.FORMS | {name: forms[0] for name, forms in ARRAYS.items()} | {"shaped": "np.reshape({0}, {1})"}


class VectorR(WithArrays, R):
    SCALAR = R
    FORMS = R.FORMS | {name: forms[1] for name, forms in ARRAYS.items()}


PRINTERS = {"python": VectorPython, "r": VectorR}
