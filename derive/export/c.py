"""C99. Where the other languages raise an error, the function returns a status."""

import ast
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import sympy as sp

from derive.export import library
from derive.export.expressions import PRODUCT, SIGNED, SUM, Text, calls, text
from derive.export.javascript import BRACES
from derive.export.names import Names
from derive.export.printer import Printer
from derive.export.recipe import Recipe
from derive.export.tree import assign, callee, fail_if, field, item, loop, names_in
from derive.export.writer import Writer

KEYWORDS = """auto break case char const continue default do double else enum extern float for goto if inline int long
register restrict return short signed sizeof static struct switch typedef union unsigned void volatile while asm typeof
bool true false linux unix i386 errno NULL NAN INFINITY HUGE_VAL HUGE_VALF HUGE_VALL EXIT_SUCCESS EXIT_FAILURE RAND_MAX
MB_CUR_MAX M_E M_PI M_LN2 EOF I size_t ptrdiff_t math_errhandling exp log log1p expm1 sqrt sin cos atan fabs floor round
pow fmod lgamma isfinite isnan calloc free qsort memcpy"""
LIBRARY = """main abs labs div ldiv exit abort system rand srand random malloc realloc getenv atoi atof atol
bsearch index memset memmove memcmp strlen strcpy strcmp strcat printf puts time
tan asin acos atan2 sinh cosh tanh asinh acosh atanh
exp2 log2 log10 logb cbrt hypot erf erfc gamma tgamma ceil trunc rint remainder nan fdim fma fmax fmin frexp ldexp modf
copysign signbit isinf j0 j1 jn y0 y1 yn"""
TYPES = {"": "double ", "float": "double ", "int": "ptrdiff_t ", "bool": "bool ", "size": "size_t "}
TYPES |= {"array": "double *", "values": "const double *", "labels": "const int *"}
HEADERS = {"math": "", "stdbool": "bool|true|false", "stddef": "", "stdlib": "qsort|calloc", "string": "memcpy"}


class C(Printer):
    TITLE, ENDING, RESERVED = "C", "c", KEYWORDS
    FORMS = {
        **BRACES,
        **calls("exp log log1p expm1 sqrt sin cos atan floor round lgamma isfinite isnan"),
        **{"abs": "fabs({0})", "power": "pow({0}, {1})", "fmod": "fmod({0}, {1})", "inf": "INFINITY", "nan": "NAN"},
        **{"real": ("(double){0:7}", SIGNED), "whole": ("(ptrdiff_t){0:7}", SIGNED), "list": "{{{0}}}"},
        **{"zeros": "{0}", "new": "{0}", "allocate": "calloc({0}, sizeof(double))", "release": "free({0})"},
        **{
            "sort": "qsort({0}, {1}, sizeof(double), {2})",
            "copy": "memcpy({0}, {1}, sizeof {0});",
            "field": "{0}->{1}",
        },
        **{"for": "for (ptrdiff_t {0} = 0; {0} < {1:5}; {0}++)", "for_data": "for (size_t {0} = 0; {0} < {1}; {0}++)"},
        **{"storage": "{0}", "stretch": ("{0} + {1}", SUM)},
        **{"slots": "{0}", "for_from": "for (ptrdiff_t {0} = {1}; {0} < {2:5}; {0}++)"},
    }

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.messages = ["ok"]
        self.is_part = False
        self.stored: list[str] = []  # the lengths of the arrays that it takes from its working memory
        self.blanks: list[ast.stmt] = []  # what sets the results to NaN
        members = Names(KEYWORDS.split(), {})
        self.members = {key: members(key) for key in recipe.outputs}

    def taken(self) -> list[str]:
        return [*super().taken(), *LIBRARY.split()]

    def _type(self, kind: str) -> str:
        return TYPES.get(kind) or f"{self.own(kind)} *"

    def _is_real(self, node: ast.expr) -> bool:
        """Whether it is sure to be a double. Of the task's fields, only entries of its arrays count as sure."""
        if isinstance(node, ast.Constant):
            return isinstance(node.value, float)
        if isinstance(node, ast.Name):
            return self.kinds.get(node.id) == "" and node.id not in self.globals
        if isinstance(node, ast.BinOp):
            return isinstance(node.op, (ast.Div, ast.Pow)) or self._is_real(node.left) or self._is_real(node.right)
        if isinstance(node, ast.Call):
            name = callee(node)
            return any(map(self._is_real, node.args[1:])) if name == "where" else name != "whole"
        return self._is_real(node.operand) if isinstance(node, ast.UnaryOp) else isinstance(node, ast.Subscript)

    def _BinOp(self, node: ast.BinOp) -> Text:
        if isinstance(node.op, ast.Div) and not (self._is_real(node.left) or self._is_real(node.right)):
            return text(f"{self._as_real(node.left):{PRODUCT}} / {self.show(node.right):{SIGNED}}", PRODUCT)
        return super()._BinOp(node)

    def _as_real(self, node: Any) -> Text:
        if type(value := getattr(node, "value", None)) is int:
            return self.show(ast.Constant(float(value)))
        return self.form("real", self.show(node))

    def _Call(self, node: Any) -> Text:
        if node.func.id == "sort":
            return self.form("sort", *map(self.show, node.args), self.own("compare"))
        if (
            node.func.id in ("abs", "isfinite", "isnan")
            and not self._is_real(node.args[0])
            and not isinstance(node.args[0], ast.Attribute)
        ):
            return self.form(node.func.id, self._as_real(node.args[0]))
        return super()._Call(node)

    def constant(self, definition: Any) -> list[str]:
        name, value = self.show(definition.targets[0]), self.show(definition.value)
        return [
            f"static const double {name}[] = {value};"
            if isinstance(definition.value, ast.List)
            else f"#define {name} {value:9}"
        ]

    def declared(self, target: ast.Name, kind: str, node: ast.expr, value: Text) -> str:
        maker = callee(node)
        if maker in ("zeros", "slots"):
            return f"double {target.id}[{value}] = {{0}};"
        if maker == "storage":
            self.stored.append(value)
            return f"double *{target.id} = {self.names('work')}; {self.names('work')} += {value};"
        if maker == "new":
            return f"{value} {target.id}[1] = {{{{0}}}};"
        is_fixed = target.id not in self.changing and "*" not in self._type(kind)
        return f"{'const ' * is_fixed}{self._type(kind)}{target.id} = {value};"

    def defined(self, node: ast.FunctionDef, parameters: Mapping[str, str], body: list[str]) -> list[str]:
        has_result = any(isinstance(each, ast.Return) and each.value for each in ast.walk(node))
        typed = ", ".join(self._type(kind) + name for name, kind in parameters.items())
        unused = self.indented(f"(void){name};" for name in parameters if name not in names_in(node.body))
        return self.opened(
            f"static {self._type(self.returns) if has_result else 'void '}{self.own(node.name)}({typed})", unused + body
        )

    def _ClassDef(self, node: Any) -> Iterator[str]:
        purpose, *fields = node.body
        yield from [*self.lines(purpose), "typedef struct {"]
        for each in fields:
            name, kind = each.target.id, each.annotation
            member = f"double {name}[{self.show(kind)}]" if isinstance(kind, ast.Call) else self._type(kind.id) + name
            yield f"{self.INDENT}{member};"
        yield f"}} {self.own(node.name)};"

    def _Raise(self, node: Any) -> list[str]:
        return [f"return {self._status(node.exc.value)};"]

    def _status(self, message: str) -> int:
        if message not in self.messages:
            self.messages.append(message)
        return self.messages.index(message)

    def read(self, writer: Writer) -> None:
        """The types of the parameters leave only the labels to check, which are their own places."""
        recipe = self.recipe
        for size, inputs in recipe.labels.items():
            for name in inputs:
                self.names.keep(f"{name}_codes", self.names(name))
                index = sp.Symbol(recipe.inputs[name].sample)
                code = writer.value("real(x[i])", x=name, i=index)
                is_wrong = writer.value("not (c >= 0 and c < real(size) and c == floor(c))", c=code, size=size)
                message = f"{name} must hold whole numbers from 0 to {size} - 1"
                writer.body.append(writer.over(index, [fail_if(is_wrong, message)]))

    def shape_results(self, writer: Writer) -> None:
        """They are flat, and go into the caller's arrays."""
        writer.body += self._results(writer, lambda name, at: item(self.names(name), at) if at else self.names(name))
        self.blanks = [*self._results(writer, lambda *_: math.nan)]

    def _results(self, writer: Writer, value: Callable[[sp.Symbol, str], Any]) -> Iterator[ast.stmt]:
        for key, name in self.recipe.outputs.items():
            member = field(self.names("result"), self.members[key])
            if shape := self.recipe.shapes.get(name):
                at = self.names("place")
                yield loop(at, writer.count(*shape), [assign(item(member, at), value(name, at))])
            else:
                yield assign(member, value(name, ""))

    def _signature(self) -> dict[sp.Symbol, str]:
        """Each sample with its size, then the number of labels on each axis, then what is known."""
        recipe, kinds = self.recipe, dict[sp.Symbol, str]()
        for index, arrays in recipe.samples.items():
            kinds |= {x: "labels" if recipe.inputs[x].kind == "labels" else "values" for x in arrays}
            kinds[recipe.sizes[index]] = "size"
        kinds |= dict.fromkeys(recipe.labels, "size")
        return kinds | {x: "values" if x in recipe.shapes else "" for x in recipe.inputs if x not in kinds}

    def parameters(self) -> dict[str, str]:
        return {self.names(each): kind for each, kind in self._signature().items()} | {self.names("result"): "result"}

    def usage(self) -> list[str]:
        *inputs, result = self.parameters()
        arrays = [self.members[key] for key, name in self.recipe.outputs.items() if name in self.recipe.shapes]
        start = f" = {{{', '.join(f'.{each} = room_for_{each}' for each in arrays)}}}" if arrays else ""
        return [
            f"{self.own('result')} {result}{start};",
            f"int status = {self.name}({', '.join([*inputs, f'&{result}'])});",
            f"Status 0 is success. Otherwise the results are NaN; {self.own('message')}(status) names the cause.",
            *(["The caller provides each array of results. Its last axis runs fastest."] if arrays else []),
            "Link with -lm. Do not compile with -ffast-math, which removes the checks.",
        ]

    def on_labels(self) -> Iterator[str]:
        for size, inputs in self.recipe.labels.items():
            count = self.names(size)
            yield f"{count} is the number of labels of {' and '.join(map(self.names, inputs))}: 0 to {count} - 1."

    def printer_for(self, part: Recipe) -> Self:
        printer = super().printer_for(part)
        printer.messages, printer.is_part = self.messages, True
        return printer

    def call(self, found: str, values: dict[sp.Symbol, Any]) -> list[str]:
        arguments, status = (
            ", ".join([*(values[each] for each in self._signature()), f"&{found}"]),
            f"{self.name}_status",
        )
        return [
            f"{self.own('result')} {found};",
            f"const int {status} = {self.name}({arguments});",
            f"if ({status}) return {status};",
        ]

    def result(self, found: str, key: str) -> str:
        return f"{found}.{self.members[key]}"

    def file(self, body: list[str], helpers: list[str]) -> list[str]:
        typed = ", ".join(self._type(kind) + name for name, kind in self.parameters().items())
        head, outputs = f"{'static ' if self.is_part else ''}int {self.name}({typed})", self.recipe.outputs
        members = (
            self._type("array" if name in self.recipe.shapes else "") + f"{self.members[key]};"
            for key, name in outputs.items()
        )
        lines = ["", "typedef struct {", *self.indented(members), f"}} {self.own('result')};"]
        if not self.is_part:
            lines += ["", f"{head};", f"const char *{self.own('message')}(int status);"]
        if any(f", {self.own('compare')})" in line for line in helpers):
            lines += ["", *library.native("compare", "c", self.own(""))]
        lines += helpers
        body = [*body, *self.indented(["return 0;"])]
        if self.stored:
            lines += ["", *self.opened(f"static int {self.own('work')}({typed}, double *{self.names('work')})", body)]
            body = self.indented(self._with_memory())
        lines += ["", *self.opened(head, [*self.block(self.blanks), *body])]
        return lines if self.is_part else [*lines, "", *self._messages()]

    def _with_memory(self) -> list[str]:
        """One block, which is freed however the work ends."""
        work, status = self.names("work"), self.names("status")
        return [
            f"double *{work} = calloc({' + '.join(self.stored)} + 1, sizeof(double));",
            f"if (!{work}) return {self._status('out of memory')};",
            f"const int {status} = {self.own('work')}({', '.join([*self.parameters(), work])});",
            f"free({work});",
            f"return {status};",
        ]

    def imports(self, code: str) -> list[str]:
        return [f"#include <{name}.h>" for name, mark in HEADERS.items() if re.search(mark, code)]

    def _messages(self) -> list[str]:
        cases = [f"case {status}: return {self.quoted(message)};" for status, message in enumerate(self.messages)]
        switch = self.opened("switch (status)", self.indented([*cases, 'default: return "unknown status";']))
        return self.opened(f"const char *{self.own('message')}(int status)", self.indented(switch))


def write(recipe: Recipe) -> str:
    return C(recipe).source()
