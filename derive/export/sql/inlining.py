"""A routine of the library as one expression, for a language that has no routines."""

import ast
import math
import operator
from collections.abc import Callable, Sequence
from copy import copy
from typing import Any

from derive.export import library
from derive.export.tree import callee, target_of

FOLDS: dict[Any, Callable[..., float]] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.USub: operator.neg}
FOLDS |= {ast.Mult: operator.mul, ast.Div: operator.truediv, "exp": math.exp}


def inlined(routine: Any, arguments: Sequence[ast.expr]) -> ast.expr:
    """Loops are unrolled."""
    values = {parameter.arg: argument for parameter, argument in zip(routine.args.args, arguments, strict=True)}

    def run(statement: Any) -> None:
        if isinstance(statement, ast.For):
            for count in range(statement.iter.args[0].value):  # type: ignore[attr-defined]
                values[statement.target.id] = ast.Constant(count)  # type: ignore[attr-defined]
                for inner in statement.body:
                    run(inner)
        elif isinstance(statement, ast.AugAssign):
            run(ast.Assign([statement.target], ast.BinOp(statement.target, statement.op, statement.value)))
        elif isinstance(statement, ast.Assign):
            values[target_of(statement)] = _filled(statement.value, values)

    for statement in routine.body[:-1]:
        run(statement)
    return _filled(routine.body[-1].value, values)


def _filled(node: Any, values: dict[str, Any]) -> Any:
    """With the variables put in, and arithmetic on numbers done."""
    if isinstance(node, ast.Name):
        return _filled(library.routine(node.id, {})[-1].value, {}) if node.id.isupper() else values[node.id]  # type: ignore[attr-defined]
    node = copy(node)
    for key, part in ast.iter_fields(node):
        if key != "func" and isinstance(part, (ast.expr, list)):
            setattr(
                node, key, [_filled(each, values) for each in part] if isinstance(part, list) else _filled(part, values)
            )
    if isinstance(node, ast.Subscript):
        return node.value.elts[node.slice.value]  # type: ignore[attr-defined]
    parts = (
        node.args
        if isinstance(node, ast.Call)
        else [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    )
    fold = FOLDS.get(callee(node) or type(getattr(node, "op", None)))
    is_plain = fold and all(isinstance(part, ast.Constant) for part in parts)
    return ast.Constant(fold(*(part.value for part in parts))) if fold and is_plain else node  # type: ignore[attr-defined]
