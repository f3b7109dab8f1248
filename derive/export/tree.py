"""Short ways to build the portable program, which is a subset of Python's syntax tree."""

import ast
from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any

BLANK = ast.Pass()  # an empty line


class Sample(ast.Name):
    """A whole array, in a language that works on all its entries at once."""


class Closure(ast.FunctionDef):
    """A function inside the main one, whose variables it may read."""


class Run(ast.stmt):
    """The call of a scalar estimator that is a function of its own. Each of its results is stored in a target."""

    _fields = ("values", "targets")

    def __init__(self, part: Any, arguments: dict[Any, ast.expr], results: dict[str, Any]) -> None:
        self.part, self.inputs, self.keys = part, [*arguments], [*results]
        self.values, self.targets = [*arguments.values()], [*map(node, results.values())]


def node(value: Any) -> Any:
    """Text stands for a name, and a number for itself."""
    return value if isinstance(value, ast.AST) else ast.Name(value) if isinstance(value, str) else ast.Constant(value)


def call(function: str, *arguments: Any) -> ast.Call:
    return ast.Call(ast.Name(function), [*map(node, arguments)], [])


def words(text: str) -> ast.expr:
    return ast.Constant(text)


def folded(function: str, parts: Sequence[Any]) -> ast.expr:
    """f(f(a, b), c)"""
    return reduce(lambda left, right: call(function, left, right), parts[1:], node(parts[0]))


def do(function: str, *arguments: Any) -> ast.stmt:
    return ast.Expr(call(function, *arguments))


def binary(left: Any, operator: type[ast.operator], right: Any) -> ast.expr:
    return ast.BinOp(node(left), operator(), node(right))


def added(parts: Sequence[ast.expr]) -> ast.expr:
    return reduce(lambda left, right: binary(left, ast.Add, right), parts)


def compare(left: Any, operator: type[ast.cmpop], right: Any) -> ast.expr:
    return ast.Compare(node(left), [operator()], [node(right)])


def negation(condition: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), condition)


def item(array: Any, place: Any) -> ast.expr:
    return ast.Subscript(node(array), node(place))


def field(record: str, name: str) -> ast.expr:
    return ast.Attribute(ast.Name(record), name)


def assign(target: Any, value: Any, kind: str = "") -> ast.stmt:
    if kind:
        return ast.AnnAssign(node(target), ast.Name(kind), node(value), 1)
    return ast.Assign([node(target)], node(value))


def loop(index: str, count: Any, body: list[ast.stmt]) -> ast.stmt:
    return ast.For(ast.Name(index), call("range", count), body, [])


def comment(text: str) -> ast.stmt:
    return ast.Expr(ast.Constant(text))


def fail_if(condition: ast.expr, message: str) -> ast.stmt:
    return ast.If(condition, [ast.Raise(ast.Constant(message))], [])


def function(name: str, parameters: dict[str, str], body: list[ast.stmt]) -> ast.FunctionDef:
    """`parameters` maps each to its type, which is empty for a number."""
    typed = [ast.arg(key, ast.Name(kind) if kind else None) for key, kind in parameters.items()]
    return ast.FunctionDef(name, ast.arguments([], typed, None, [], [], None, []), body, [], None)


def holds_sample(tree: ast.AST) -> bool:
    return any(isinstance(each, Sample) for each in ast.walk(tree))


def names_in(trees: Iterable[ast.AST]) -> list[str]:
    return [*dict.fromkeys(each.id for tree in trees for each in ast.walk(tree) if isinstance(each, ast.Name))]


def target_of(statement: Any) -> str:
    """The variable that it assigns, if any."""
    if isinstance(statement, (ast.AnnAssign, ast.AugAssign)):
        return getattr(statement.target, "id", "")
    return getattr(statement.targets[0], "id", "") if isinstance(statement, ast.Assign) else ""


def callee(expression: Any) -> str:
    """The function that it calls, if it is a call."""
    return expression.func.id if isinstance(expression, ast.Call) else ""  # type: ignore[attr-defined]


def with_used(assignments: Sequence[Any], body: Sequence[ast.stmt]) -> list[ast.stmt]:
    """The body, after those of the assignments that it needs."""
    kept, used = list(body), set(names_in(body))
    for each in reversed(assignments):
        if target_of(each) in used:
            kept.insert(0, each)
            used.update(names_in([each.value]))
    return kept
