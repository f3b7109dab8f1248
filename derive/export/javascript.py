"""JavaScript, for a browser or for Node.js."""

import ast
from typing import Any

import sympy as sp

from derive.export.expressions import CHOICE, COMPARISON, PRODUCT, SIGNED, Form, Text, calls
from derive.export.printer import Printer
from derive.export.recipe import Recipe
from derive.export.writer import Writer

KEYWORDS = """arguments await break case catch class const continue debugger default delete do else enum eval export
extends false finally for function if implements import in instanceof interface let new null package private protected
public return static super switch this throw true try typeof undefined var void while with yield
Array ArrayBuffer Float64Array Infinity JSON Map Set Math NaN Number Object RangeError TypeError module"""
BRACES: dict[str, Form] = {  # what C and JavaScript write alike
    **{"true": "true", "false": "false", "not": ("!{0:9}", SIGNED), "choice": ("{0:1} ? {1:1} : {2}", CHOICE)},
    **{"do": "{0};", "assign": "{0} = {1};", "update": "{0} {1}= {2};", "return": "return {0};", "leave": "return;"},
    **{"if": "if ({0})", "while": "while ({0})", "as_count": "{0}", "quietly": "{0}", "is_missing": ("!{0}", SIGNED)},
    **{"all_of": "{0}", "alongside": "{0}", "slot": "{0}[{1}]", "number": "{0}", "flat": "{0}"},
}


class JavaScript(Printer):
    TITLE, ENDING, INDENT, RESERVED = "JavaScript", "js", "  ", KEYWORDS
    LISTING = "{{ {0}: [...] }} with all that can occur"
    SIGNS = {"==": "===", "!=": "!=="}
    FORMS = {
        **BRACES,
        **calls("exp log log1p expm1 sqrt sin cos atan abs sign floor round", "Math."),
        **{"max": "Math.max({0}, {1})", "min": "Math.min({0}, {1})", "power": "Math.pow({0}, {1})"},
        **{"isfinite": "Number.isFinite({0})", "isnan": "Number.isNaN({0})", "inf": "Infinity", "nan": "NaN"},
        **{"real": "{0}", "whole": "Math.trunc({0})", "fmod": ("{0:6} % {1:7}", PRODUCT), "list": "[{0}]"},
        **{"zeros": "new Float64Array({0})", "allocate": "new Float64Array({0})", "release": ""},
        **{"slots": "new Float64Array({0})", "storage": "new Float64Array({0})", "sort": "{0}.subarray(0, {1}).sort()"},
        **{"size": "{0}.length", "rows": "{0}.length", "is_number": ('typeof {0} === "number"', COMPARISON)},
        **{"tuple": "[{0}]", "joined": "[...{0}, ...{1}]", "stretch": "{0}.subarray({1}, {1} + {2})"},
        **{"spread": "new Float64Array({1}).fill({0})", "is_among": "{0}.every(Set.prototype.has, new Set({1}))"},
        **{"lookup": "{0}[{1}]", "fail": "throw new RangeError({0})"},
        **{"field": "{0}.{1}", "new": "{0}()", "record": "return {{{0}}};", "entry": "{0}: {1}"},
        **{"function": "function {0}({1})", "copy": "{0}.set({1});", "raise": "throw new RangeError({0});"},
        **{"for": "for (let {0} = 0; {0} < {1:5}; {0}++)", "for_from": "for (let {0} = {1}; {0} < {2:5}; {0}++)"},
    }

    def declared(self, target: ast.Name, kind: str, node: ast.expr, value: Text) -> str:
        return f"{'let' if target.id in self.changing else 'const'} {self.show(target)} = {value};"

    def _key(self, name: str) -> str:
        return name if name.isascii() and name != "__proto__" else f"[{self.quoted(name)}]"

    def usage(self) -> list[str]:
        arguments = ", ".join(f"{self._key(each.name)}: ..." for each in self.recipe.inputs)
        results = ", ".join(f"{self._key(key)}: ..." for key in self.recipe.outputs)
        return [
            f"{self.recipe.name}({{ {arguments} }}) returns {{ {results} }}, or throws an error that names the cause."
        ]

    def shape_results(self, writer: Writer) -> None:
        """Plain arrays, which JSON can hold."""
        for name in (name for name in self.recipe.outputs.values() if name in self.recipe.shapes):
            sizes = ast.Tuple([*map(writer.count, self.recipe.shapes[name])])
            writer.add("hat = shaped(hat, sizes)", hat=name, sizes=sizes)

    def call(self, found: str, values: dict[sp.Symbol, Any]) -> list[str]:
        arguments = ", ".join(f"{self._key(each.name)}: {values[each]}" for each in self.recipe.inputs)
        return [f"const {found} = {self.name}({{ {arguments} }});"]

    def source(self) -> str:
        return f'{super().source()}\nif (typeof module !== "undefined") module.exports = {{ {self.name} }};\n'

    def file(self, body: list[str], helpers: list[str]) -> list[str]:
        recipe, names, others = self.recipe, self.names, self.names("others")
        parameters = [
            (f"{self._key(each.name)}: " if names(each) != each.name else "") + names(each) for each in self.arguments
        ]
        results = ", ".join(f"{self._key(key)}: {names(value)}" for key, value in recipe.outputs.items())
        refusal = f"throw new TypeError(`unexpected inputs: ${{Object.keys({others})}}`);"
        inside = [
            *self.indented(self.opened(f"if (Object.keys({others}).length > 0)", self.indented([refusal]))),
            *body,
            *self.indented([f"return {{ {results} }};"]),
        ]
        head = f"function {recipe.name}({{ {', '.join([*parameters, f'...{others}'])} }} = {{}})"
        return [*self.opened(head, inside), *helpers]


def write(recipe: Recipe) -> str:
    return JavaScript(recipe).source()
