"""A name with its accents, subscripts, tags and powers sorted out."""

import re
from dataclasses import dataclass, field

import sympy as sp
from lark import Token

from derive.grading.nodes import CONSTANT
from derive.grading.reading.spellings import OTHER_TAGS, TAGS
from derive.grading.reading.syntax import Part, Unreadable, kind, spelled
from derive.grading.reading.vocabulary import key_of

CONSTANTS = {"e": sp.E, "pi": sp.pi, "infinity": sp.oo}
CONSTANTS |= dict.fromkeys(["const", "constant", "C", "c", "K", "Z"], CONSTANT)
SUBSCRIPTS = {"sq": "2", "squared": "2", "max likelihood": "", "maximum likelihood": ""}
ALL_TAGS = sorted(TAGS | OTHER_TAGS, key=len, reverse=True)


@dataclass
class Dressed:
    """A name with what is attached to it, sorted by role."""

    base: str
    accents: list[str] = field(default_factory=list)
    subscript: str = ""
    place: Part = None  # the subscript as a tree
    tag: str = ""  # MLE or MAP
    others: list[Part] = field(default_factory=list)  # powers, primes and factorials

    @property
    def key(self) -> str:
        return "_".join(filter(None, [key_of(f"{self.base}_{self.subscript}"), *self.accents]))

    @property
    def own_key(self) -> str:
        """With the tag and the primes, which tell a student's own a' or a_post from a."""
        return self.key + self.tag + self.primes

    @property
    def primes(self) -> str:
        return "".join(spelled(each) for each in self.others if "'" in spelled(each))

    def unknown(self, atom: Token) -> Unreadable:
        return Unreadable(f"'{self.key}' is not a name of the model, and the answer does not define it", atom)


def dressed(atom: Token, scripts: list[Part]) -> Dressed:
    name = Dressed(str(atom))
    for script in scripts:
        text = spelled(script)
        tag = next((tag for tag in ALL_TAGS if text.strip("()").endswith(tag)), "") if len(text) > 1 else ""
        in_exponent = name.others and kind(name.others[-1]) == "sup" and kind(name.others[-1].children[-1]) == "NAME"
        if in_exponent and name.others[-1].children[-1] != "T" and not tag:
            name.others.append(script)
        elif kind(script) != "sup" and text in ("hat", "bar", "tilde"):
            name.accents.append(text)
        elif kind(script) == "sub":
            name.tag, name.place = tag or name.tag, script.children[0] if name.place is None else name.place
            name.subscript += SUBSCRIPTS.get(text, text.removesuffix(tag).strip(","))
            name.subscript = re.sub(r"(?<=\b[a-z]),(?=[a-z]\b)", "", name.subscript)  # M_{k,v} is M_{kv}
        elif kind(script) == "sup" and tag:
            name.tag = tag
        else:
            name.others.append(script)
    return name


def is_transpose(script: Part) -> bool:
    return spelled(script) == "T" and kind(script) != "sub"
