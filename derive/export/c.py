"""C99. Where the other languages raise an error, the function returns a status."""

import ast
import re
from collections.abc import Iterator, Mapping
from typing import Any

from derive.export import library
from derive.export.expressions import PRODUCT, SIGNED, Text, calls, text
from derive.export.javascript import BRACES
from derive.export.names import Names
from derive.export.printer import Printer
from derive.export.recipe import Recipe
from derive.export.tree import callee, names_in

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
TYPES |= {"array": "double *", "values": "const double *"}
HEADERS = {"math": "", "stdbool": "bool|true|false", "stddef": "", "stdlib": "qsort", "string": "memcpy"}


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
        **{"slots": "{0}", "for_from": "for (ptrdiff_t {0} = {1}; {0} < {2:5}; {0}++)"},
    }

    def __init__(self, recipe: Recipe) -> None:
        super().__init__(recipe)
        self.messages = ["ok"]
        members = Names(KEYWORDS.split(), {})
        self.members = {members(key): value for key, value in recipe.outputs.items()}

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
        if node.exc.value not in self.messages:
            self.messages.append(node.exc.value)
        return [f"return {self.messages.index(node.exc.value)};"]

    def _parameters(self) -> dict[str, str]:
        recipe, names, kinds = self.recipe, self.names, dict[str, str]()
        for index, arrays in recipe.samples.items():
            kinds |= dict.fromkeys(map(names, arrays), "values") | {names(recipe.sizes[index]): "size"}
        return kinds | dict.fromkeys(map(names, recipe.numbers), "") | {names("result"): "result"}

    def usage(self) -> list[str]:
        *inputs, result = self._parameters()
        return [
            f"{self.own('result')} {result};",
            f"int status = {self.recipe.name}({', '.join([*inputs, f'&{result}'])});",
            f"Status 0 is success. Otherwise the results are NaN; {self.own('message')}(status) names the cause.",
            "Link with -lm. Do not compile with -ffast-math, which removes the checks.",
        ]

    def file(self, body: list[ast.stmt], helpers: list[str]) -> list[str]:
        parameters, result = self._parameters(), self.names("result")
        head = f"int {self.recipe.name}({', '.join(self._type(kind) + name for name, kind in parameters.items())})"
        inside = [
            *self.indented(f"{result}->{member} = NAN;" for member in self.members),
            *self.function_body(body, parameters),
            *self.indented(
                [*(f"{result}->{key} = {self.names(value)};" for key, value in self.members.items()), "return 0;"]
            ),
        ]
        compare = ["", *library.native("compare", "c", self.own(""))]
        return [
            *(
                "",
                "typedef struct {",
                *self.indented(f"double {each};" for each in self.members),
                f"}} {self.own('result')};",
            ),
            *("", f"{head};", f"const char *{self.own('message')}(int status);"),
            *compare * any("qsort(" in line for line in helpers),
            *(*helpers, "", *self.opened(head, inside), "", *self._messages()),
        ]

    def imports(self, code: str) -> list[str]:
        return [f"#include <{name}.h>" for name, mark in HEADERS.items() if re.search(mark, code)]

    def _messages(self) -> list[str]:
        cases = [f"case {status}: return {self.quoted(message)};" for status, message in enumerate(self.messages)]
        switch = self.opened("switch (status)", self.indented([*cases, 'default: return "unknown status";']))
        return self.opened(f"const char *{self.own('message')}(int status)", self.indented(switch))


def write(recipe: Recipe) -> str:
    return C(recipe).source()
