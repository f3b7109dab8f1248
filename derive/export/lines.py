"""Comments that cannot end early, and lines of a readable length."""

import re
import textwrap
from collections.abc import Iterable, Iterator

WIDTH = 116
# Pairs that mean something even inside a comment: to C, to a template engine or SQL client, or to a web page.
PAIRS = re.compile(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)|(?<=[${])(?=\{)|(?<=\{)(?=[%#])|(?<=<)(?=[/!])")
OPERATORS = r"[-+*/?:&|]|&&|\|\||[<>]=?|and|or|if|else|AND|OR|WHEN|ELSE|THEN"
TOKENS = re.compile(rf""""(?:\\.|[^"\\])*"|'[^']*'|[()\[\]{{}}]|, | (?:{OPERATORS}) """)
COSTS = {", WHEN ELSE": 0, "? : if else THEN": 1, "< > <= >=": 3, "+ -": 4, "* /": 5}  # of a break; logic costs 2
EASE = {word: cost for words, cost in COSTS.items() for word in words.split()}


def commented(lines: Iterable[str], mark: str) -> list[str]:
    """A backslash would join the next line to the comment in C and in Spark, so a look-alike stands for it."""
    result = []
    for line in lines:
        shown = "".join(c if c.isprintable() else " " for c in line).replace("\\", "\N{SET MINUS}")
        hanging = " " * (len(shown) - len(shown.lstrip()) + 2 * shown.startswith(" "))
        parts = textwrap.wrap(PAIRS.sub(" ", shown), WIDTH - 3, subsequent_indent=hanging, break_on_hyphens=False)
        result += [f"{mark} {part}".rstrip() for part in parts or [""]]
    return result


def wrapped(line: str, indent: str, comment: str, in_brackets: bool = False) -> list[str]:
    """Break after the loosest operator that leaves a full line; with `in_brackets`, only inside some."""
    if line.lstrip().startswith(comment):
        return [line]
    margin = line[: len(line) - len(line.lstrip())] + 2 * indent
    breaks = [(at, cost) for at, depth, cost in _breaks(line) if depth or not in_brackets]
    parts, start = [], 0
    while len(line) - start > (room := WIDTH - len(margin) * bool(start)):
        ahead = [(at, cost) for at, cost in breaks if at > start + room // 3]
        fitting = [pair for pair in ahead if pair[0] <= start + room] or ahead[:1]
        if not fitting:
            break
        end = min(reversed(fitting), key=lambda pair: pair[1])[0]
        parts.append(line[start:end].rstrip())
        start = end
    return [margin + part if at else part for at, part in enumerate([*parts, line[start:]])]


def _breaks(line: str) -> Iterator[tuple[int, int, int]]:
    """Each place, how deep in brackets it is, and how much a break there hurts."""
    depth = 0
    for token in TOKENS.finditer(line):
        word = token[0].strip()
        if word in "([{)]}":
            depth += 1 if word in "([{" else -1
        elif word[0] not in "\"'":
            at = token.start() + 1 if word in ("WHEN", "ELSE", "THEN") else token.end()
            yield at, depth, 10 * depth + EASE.get(word, 2)
