"""What a symbol's name says about how it is written."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cache

_LETTERS = """alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma tau upsilon phi chi
psi omega Gamma Delta Theta Lambda Xi Pi Sigma Upsilon Phi Psi Omega"""
GREEK = {
    name: unicodedata.lookup(f"GREEK {'SMALL' if name.islower() else 'CAPITAL'} LETTER {name.replace('mbd', 'md')}")
    for name in _LETTERS.split()
}
ACCENTS = ("hat", "bar", "tilde")


@dataclass(frozen=True)
class Name:
    base: str
    accents: tuple[str, ...]
    subscripts: tuple[str, ...]
    power: int

    def renamed(self, old: "Name", new: "Name") -> "Name":
        tags = self.subscripts[len(old.subscripts) :]
        if (self.base, self.subscripts[: len(old.subscripts)]) != (old.base, old.subscripts) or set(tags) - {
            "MLE",
            "MAP",
        }:
            return self
        return Name(new.base, new.accents + self.accents, new.subscripts + tags, self.power * new.power)


@cache
def read_name(name: str) -> Name:
    """beta_1_hat, beta1_hat or sigma_hat^2, in parts."""
    name, _, power = name.partition("^")
    first, *rest = [part for part in name.split("_") if part] or [name]
    if (glued := re.fullmatch("(.+)(hat|bar)", first)) and (len(glued[1]) == 1 or glued[1] in GREEK):
        first, rest = glued[1], [glued[2], *rest]
    numbered = re.fullmatch(r"(\D+)(\d+)", first)
    if numbered and (len(numbered[1]) == 1 or numbered[1] in GREEK):
        first, rest = numbered[1], [numbered[2], *rest]
    accents = tuple(part for part in rest if part in ACCENTS)
    return Name(first, accents, tuple(part for part in rest if part not in ACCENTS), int(power or 1))
