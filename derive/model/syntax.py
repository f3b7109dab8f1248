"""Model text to a syntax tree whose nodes remember their place."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.resources import files

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedInput

from derive.algebra.printing.names import GREEK
from derive.errors import ModelError, Span

MAX_LENGTH, MAX_DEPTH = 5000, 40
CLOSERS = {"(": ")", "[": "]", "{": "}"}
SPELLINGS = {
    **{"−": "-", "–": "-", "×": "*", "·": "*", "⋅": "*", "÷": "/", "∼": "~", "˜": "~", "\r": "\n", "\ufeff": " "},
    **{"≤": "<=", "⩽": "<=", "≥": ">=", "⩾": ">=", "≠": "!=", "∈": " in ", "∞": "inf", "√": "sqrt", "…": ".."},
}
GREEK_NAMES = {letter: name for name, letter in GREEK.items()}


@dataclass(frozen=True)
class Source:
    """The text as typed, and for each character of its plain spelling, the place that it came from."""

    text: str
    origins: list[int]

    def span(self, node: Tree | Token) -> Span:
        place = node if isinstance(node, Token) else node.meta
        return self.between(place.start_pos or 0, place.end_pos or 1)

    def between(self, start: int, end: int) -> Span:
        return Span(self.text, self.origins[start], self.origins[end - 1] + 1)


@lru_cache(maxsize=1)
def parse(text: str) -> tuple[Tree, Source]:
    if len(text) > MAX_LENGTH:
        raise ModelError(f"the model is longer than {MAX_LENGTH} characters")
    spelled = _spelled(text)
    source = Source(text, [*(at for at, part in enumerate(spelled) for _ in part), len(text)])
    plain = _joined_inside_brackets("".join(spelled), source)
    if not plain.strip("; \n\t"):
        raise ModelError("the model is empty", hint="write one such as: x[i] ~ Bernoulli(theta)")
    try:
        tree = _parser().parse(plain)
    except UnexpectedInput as error:
        raise _syntax_error(error, plain, source) from None
    _limit_depth(tree, source)
    return tree, source


def plain_name(name: str) -> str:
    """β₁ -> beta_1"""
    return "".join(_spelled(name))


@cache
def _parser() -> Lark:
    return Lark((files(__package__) / "grammar.lark").read_text("utf-8"), parser="lalr", propagate_positions=True)


def _spelled(text: str) -> list[str]:
    """The plain spelling of each character. Comments become spaces."""
    text = re.sub(r"#[^\r\n]*", lambda comment: " " * len(comment[0]), text)
    return [c if c.isascii() and c != "\r" else _spelling(text, at) for at, c in enumerate(text)]


def _spelling(text: str, at: int) -> str:
    character, before, after = text[at], text[at - 1 : at], text[at + 1 : at + 2]
    plain = unicodedata.normalize("NFKC", character)
    plain = SPELLINGS.get(character) or SPELLINGS.get(plain, plain)
    script = _script(character)
    if script == "<super>":
        return ("" if _script(before) == script else "^") + plain
    if script == "<sub>" and plain in "ij" and not _script(before):
        return f"[{plain}]"
    if script == "<sub>":
        return ("" if _script(before) == script else "_") + plain
    if plain in GREEK_NAMES:  # θx is two names, not one
        apart = [" " if side.isalpha() and not _script(side) else "" for side in (before, after)]
        return GREEK_NAMES[plain].join(apart)
    return plain


def _script(character: str) -> str:
    kind = unicodedata.decomposition(character).partition(" ")[0] if character else ""
    return kind if kind in ("<sub>", "<super>") else ""


def _joined_inside_brackets(plain: str, source: Source) -> str:
    """A statement may run over lines while a bracket is open. Brackets that do not match are reported here."""
    opened: list[int] = []
    characters = list(plain)
    for at, character in enumerate(plain):
        if character in CLOSERS:
            opened.append(at)
        elif character in CLOSERS.values():
            if not opened:
                raise ModelError(f"'{character}' closes nothing", source.between(at, at + 1), "remove it, or open it")
            if CLOSERS[plain[opened[-1]]] != character:
                break
            opened.pop()
        elif opened and character in "\n;":
            characters[at] = " " if character == "\n" else ","
    if opened:
        bracket = plain[opened[-1]]
        raise ModelError(
            f"'{bracket}' is never closed", source.between(opened[-1], opened[-1] + 1), f"add '{CLOSERS[bracket]}'"
        )
    return "".join(characters)


def _syntax_error(error: UnexpectedInput, plain: str, source: Source) -> ModelError:
    token = getattr(error, "token", None)
    if token is not None and token.type in ("$END", "_BREAK"):
        end = len(plain[: token.start_pos if token.type == "_BREAK" else None].rstrip())
        return ModelError("the statement ends too early", source.between(end - 1, end), "something must follow this")
    start = error.pos_in_stream or 0
    found = plain[start] if isinstance(error, UnexpectedCharacters) else str(token)
    follows_value = re.search(r"[\w)\]]\s*$", plain[:start]) and re.match(r"[\w(]", found)
    hints = {
        "=": "a distribution follows '~', a fixed value follows 'known', and equality is '=='",
        "|": "write abs(x) for an absolute value; a distribution needs no '| theta'",
        "\\": "write names without LaTeX commands: theta, sigma^2",
    }
    hint = hints.get(found) or ("write '*' between factors, or ';' between statements" if follows_value else "")
    return ModelError(f"did not expect '{found}' here", source.between(start, start + len(found)), hint)


def _limit_depth(tree: Tree, source: Source) -> None:
    level = [tree]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in node.children if isinstance(child, Tree)]
    if level:
        raise ModelError(f"this is nested more than {MAX_DEPTH} deep", source.span(level[0]))
