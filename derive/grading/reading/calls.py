"""Names that are applied to arguments: L(theta), p(x | theta), Gamma(a), 1{...}, E[...]."""

from typing import TYPE_CHECKING

import sympy as sp
from lark import Token, Tree

from derive.algebra.nodes import Bell, Entry, Group, Indicator, Phi, Sigmoid, symbols_in
from derive.grading.nodes import (
    CONSTANT,
    LOST,
    At,
    Curve,
    Opaque,
    applied,
    holds,
    label,
    minus,
    negative,
    over,
    power,
    times,
)
from derive.grading.reading import names, rates, series
from derive.grading.reading.syntax import Part, Unreadable, factors_of, is_bracket, items, kind, leaves, spelled
from derive.model.families import BY_NAME

if TYPE_CHECKING:
    from derive.grading.reading.reader import Reader, Row

Read = tuple[sp.Expr, "Row"]
SPECIAL = {"Gamma": sp.gamma, "Phi": Phi, "phi": Bell, "sigma": Sigmoid}
# What each letter names when it is applied to the unknowns.
CURVES = {
    **dict.fromkeys(["L", "Lik", "lik", "likelihood", "Likelihood"], "L"),
    **dict.fromkeys(["ell", "l", "LL", "ll", "loglik", "logL", "lnL", "logLik", "loglikelihood"], "ell"),
    **{name: name for name in ("posterior", "prior", "NLL", "score", "Hessian")},
}
DENSITIES = ("p", "f", "P", "Pr", "pi", "g", "h", "q")
REMARKS = {
    **{"E": "E", "Var": "Var", "V": "Var", "Cov": "Cov", "MSE": "MSE", "SE": "se", "se": "se", "F": "F"},
    **{"Bias": "bias", "bias": "bias", "b": "bias", "B": "bias", "I": "I"},
}


def polygamma(order: int, z: sp.Expr) -> sp.Expr:
    return sp.polygamma(order, Group(z), evaluate=False)


def curve(reader: "Reader", name: str, *subject: sp.Expr) -> Curve:
    return label(name, *reader.words.unknowns, subject=subject)


def of_data(reader: "Reader", name: Token, bracket: Part) -> sp.Expr:
    words, listed = reader.words, items(bracket) if is_bracket(bracket) else [bracket]
    if name == "count" and kind(listed[-1]) == "chain" and len(listed[-1].children) > 1:
        tests = [item for item in listed if len(item.children) > 1 and not {"dots", "in"} & set(leaves(item))]
        return series.counted(reader, reader.condition(tests or listed[-1:]), name)
    values = [reader.value(item) for item in listed]
    if name == "binomial" and len(values) == 2:
        return applied(sp.binomial, *values)
    if name == "atan2" and len(values) == 2:
        radius = power(minus(power(values[0], sp.Integer(2)), -power(values[1], sp.Integer(2))), sp.S.Half)
        return times(sp.Integer(2), applied(sp.atan, over(minus(radius, values[1]), values[0])))
    size = next((size for index, size in words.sizes.items() if index in symbols_in(values[0])), None)
    cross = words.cross(values[0], values[-1])
    if size is None or cross is None or name in ("binomial", "atan2", "trace", "determinant", "diagonal"):
        raise Unreadable(f"{name} cannot be applied to this", name)
    if name == "correlation":
        return over(cross, power(times(*(words.cross(value, value) for value in values)), sp.S.Half))
    spread = over(cross, size - LOST)
    plain = {
        "length": size,
        "count": size,
        "deviation": power(spread, sp.S.Half),
        "dot": times(size, words.mean(times(*values))),
    }
    return plain.get(name, spread)


def is_indicator(scripts: "Row", rest: "Row") -> bool:
    parts = [*scripts[:1], *rest[:1]]
    return bool(parts) and (kind(parts[0]) == "sub" or any(leaf.type == "REL" for leaf in leaves(parts[0])))


def is_applied(reader: "Reader", atom: Token, rest: "Row") -> bool:
    """Whether a bracket after this name holds its arguments, or is another factor, as in p(1 - p)."""
    if not rest or kind(rest[0]) != "factor" or not is_bracket(bracket := rest[0].children[0], "(", "[", "set"):
        return False
    words = reader.words
    is_value = atom in words.own or atom in words.data or atom in ("n", "e", "pi") or reader.defined(atom) is not None
    if not is_value:
        return True
    is_alone = len(leaves(bracket)) == 3 and (
        leaves(bracket)[1] in words.own or leaves(bracket)[1] in ("D", "theta", *words.data)
    )
    return (
        len(items(bracket)) > 1 or (is_alone and atom in DENSITIES) or any(len(i.children) > 1 for i in items(bracket))
    )


def named(reader: "Reader", atom: Token, scripts: "Row", rest: "Row") -> Read | None:
    """The value of an applied name, or None if this name is a plain symbol."""
    words, written = reader.words, names.dressed(atom, scripts)
    may_indicate = atom in ("1", "indicator", "I", "chi") and atom not in words.own and is_indicator(scripts, rest)
    if may_indicate and (indicator := _indicator(reader, atom, written, rest)) is not None:
        return indicator
    if atom in names.ESTIMATORS:
        return None
    is_free = atom not in words.own and written.key not in words.own
    if not is_applied(reader, atom, rest) or (not is_free and atom not in DENSITIES) or "hat" in written.accents:
        is_own = (
            reader.defined(f"{atom}()") is not None
            and not written.subscript
            and atom not in (*words.data, *REMARKS, "p", "P", "pi")
        )
        if (atom in CURVES or is_own) and is_free and reader.defined(written.key) is None:
            return _differentiated(reader, curve(reader, CURVES.get(atom, atom)), written, [], atom), rest
        return None
    if (
        written.key in words.customary
        and written.subscript
        or atom in words.data
        and len(items(rest[0].children[0])) == 1
    ):
        return None
    bracket, *after = rest[0].children
    return reader.scripted(_applied(reader, atom, written, bracket), after), rest[1:]


def _indicator(reader: "Reader", atom: Token, written: names.Dressed, rest: "Row") -> Read | None:
    below = factors_of(written.place)[0].children[0] if written.place is not None else None
    if below is not None and is_bracket(below) and any(leaf.type == "REL" for leaf in leaves(below)):
        return Indicator(reader.condition(below.children[1:-1])), rest
    if not rest or kind(rest[0]) != "factor" or not is_bracket(bracket := rest[0].children[0]):
        return None
    if below is not None and is_bracket(below):
        return Indicator(reader.member(reader.value(bracket), below)), rest[1:]
    is_test = any(leaf.type == "REL" for leaf in leaves(bracket))
    return (Indicator(reader.condition(bracket.children[1:-1])), rest[1:]) if is_test else None


def _applied(reader: "Reader", atom: Token, written: names.Dressed, bracket: Part) -> sp.Expr:
    listed, primes = items(bracket), len(written.primes)
    if atom in ("B", "C") and len(listed) == 2:
        return applied(sp.beta if atom == "B" else sp.binomial, *map(reader.value, listed))
    if (
        atom in ("Var", "Cov")
        and all(spelled(item) in reader.words.data for item in listed)
        and (
            atom == "Cov"
            or len(reader.words.data) > 2
            or reader.words.data[spelled(listed[0])].base.name == spelled(listed[0])
        )
    ):
        return of_data(reader, atom.update(value="variance"), bracket)
    if len(listed) == 1 and atom in SPECIAL:
        z = reader.value(bracket)
        value = applied(SPECIAL[atom], z)
        if primes > 1:
            raise Unreadable("write this derivative out", atom)
        ratios = {"Gamma": polygamma(0, z), "phi": negative(z), "sigma": Group(minus(sp.S.One, value))}
        slope = applied(Bell, z) if atom == "Phi" else times(value, ratios[atom])
        return slope if primes else reader.scripted(value, written.others)
    if len(listed) == 1 and atom in ("psi", "Psi"):
        return polygamma(primes + (written.subscript == "1"), reader.value(bracket))
    if atom == "I" and written.subscript.isdigit() and reader.words.has_bessel:
        return sp.besseli(int(written.subscript[:2]), Group(reader.value(bracket)), evaluate=False)
    if atom in REMARKS and not (atom == "E" and reader.defined("E'()")):  # an error function has a derivative
        return _remark(reader, REMARKS[atom], written, listed)
    if atom.lower() in BY_NAME and (len(atom) > 1 or len(listed) > 1):
        return Opaque(sp.Symbol(BY_NAME[atom.lower()].name), *(reader.value(item.children[-1]) for item in listed))
    bar = next((at for at, part in enumerate(bracket.children) if kind(part) == "SEP" and part in "|;"), None)
    before = bracket.children[1 : bar or -1 : 2]
    if atom in DENSITIES and (density := _density(reader, atom, before, bar is not None)) is not None:
        return density
    name = CURVES.get(atom, f"{atom}{written.subscript}")
    if atom in DENSITIES:
        name = "posterior" if bar else "prior" if atom in ("p", "P", "pi") and reader.words.has_prior else name
    if not any(_mentions_unknown(reader, item) for item in before) and atom not in CURVES and name != "posterior":
        return Opaque(sp.Symbol(atom))
    return _differentiated(reader, curve(reader, name), written, before, atom)


def _remark(reader: "Reader", name: str, written: names.Dressed, listed: list[Tree]) -> sp.Expr:
    try:
        arguments = [reader.value(item) for item in listed]
    except Unreadable:
        arguments = []
    return Opaque(sp.Symbol(name + ("_1" if name == "I" and written.subscript == "1" else "")), *arguments)


def _mentions_unknown(reader: "Reader", part: Part) -> bool:
    own, unknowns = reader.words.own, set(reader.words.unknowns)
    bases = {key.split("_")[0] for key, value in own.items() if symbols_in(value) & unknowns}
    renamed = (reader.defined(leaf) for leaf in leaves(part) if leaf.type == "NAME" and leaf not in own)  # v = sigma^2
    if any(each is not None and symbols_in(each) & unknowns and not holds(each, Entry) for each in renamed):
        return True
    return any(leaf in bases or (leaf == "theta" and leaf not in own) for leaf in leaves(part) if leaf.type == "NAME")


def _density(reader: "Reader", atom: Token, before: list[Tree], is_given: bool) -> sp.Expr | None:
    """p(x_i | theta), p(D | theta) or p(D); None if it is a function of the unknowns."""
    if _mentions_unknown(reader, before[0]):
        return None
    if len(before) > 1 and _mentions_unknown(reader, before[-1]):
        return Opaque(sp.Symbol("p"))
    try:
        value = reader.value(before[0].children[-1]) if len(before) == 1 else None
    except Unreadable:
        value = None
    if isinstance(value, Entry) and symbols_in(value.indices[0]) - set(reader.words.sizes.values()):
        is_bare = not any(leaf in ("sub", "i") for leaf in leaves(before[0])) and len(leaves(before[0])) == 1
        if is_bare and not is_given and atom != "f":
            return Opaque(sp.Symbol("p"))
        own = reader.words.data[value.base.name].indices[0]
        density = curve(reader, "density") if is_bare else curve(reader, "density", Entry(value.base, own))
        return density if value.indices[0] == own else At(density, own, value.indices[0])
    is_sample = len(before) > 1 or spelled(before[0]) in ("D", "data", "Data") or holds(value or sp.S.One, Entry)
    if is_given and (is_sample or (value is not None and value.is_Symbol)):
        return curve(reader, "density")
    return CONSTANT if is_sample else Opaque(sp.Symbol("p"))


def _differentiated(
    reader: "Reader", value: sp.Expr, written: names.Dressed, listed: list[Tree], atom: Token
) -> sp.Expr:
    """With its primes and its arguments: ell'(theta), or ell(x_bar, sigma^2)."""
    unknowns = reader.words.unknowns
    arguments = [reader.value(item.children[-1]) for item in listed if _is_argument(reader, item)]
    arguments = [
        each
        for each in arguments
        if not any(each == own for own in reader.words.own.values() if not symbols_in(own) & set(unknowns))
    ]
    variables = [each for each in arguments if len(symbols_in(each) & set(unknowns)) == 1]
    if variables and len(arguments) < len(unknowns):  # ell(mu) may leave out what holds only sigma
        value = Curve(*value.args[:2], *(u for u in unknowns if any(u in symbols_in(each) for each in variables)))
    primes = len(written.primes)
    below = reader.words.own.get(written.subscript) if CURVES.get(atom) == "ell" and len(unknowns) > 1 else None
    if below is not None and symbols_in(below) & set(unknowns) and written.subscript != "p":  # ell_p is a profile
        value = rates.rate(reader, value, [below], atom)
    if primes:
        hatted = [
            unknown for unknown in unknowns if any(reader.words.hats[unknown] in symbols_in(a) for a in arguments)
        ]
        choices = variables or hatted or unknowns
        if len(choices) > 1:
            raise Unreadable("say in which unknown this derivative is taken", atom)
        value = rates.rate(reader, value, [choices[0]] * primes, atom)
    moved = _places(reader, arguments)
    value = At(value, *moved) if moved else value
    return reader.scripted(value, [each for each in written.others if "'" not in spelled(each)])


def _is_argument(reader: "Reader", item: Tree) -> bool:
    """The data, in L(theta, x), and theta for all the unknowns, say nothing."""
    text, words = spelled(item), reader.words
    return text not in ("D", "dots", *words.data) and (text != "theta" or text in words.own)


def _places(reader: "Reader", arguments: list[sp.Expr]) -> list[sp.Expr]:
    """The unknowns that are given another value, each followed by it. Arguments go by position, unless they say."""
    words = reader.words
    plain = {form: unknown for unknown in words.unknowns for form in (unknown, sp.sqrt(unknown))}
    hatted = {
        form: unknown for unknown in words.unknowns for form in (words.hats[unknown], sp.sqrt(words.hats[unknown]))
    }
    moved = {hatted[each]: words.hats[hatted[each]] for each in arguments if each in hatted}
    if len(arguments) == len(words.unknowns):
        named = {plain.get(each, hatted.get(each)) for each in arguments}
        free = [unknown for unknown in words.unknowns if unknown not in named]
        others = [each for each in arguments if each not in plain and each not in hatted]
        moved |= dict(zip(free, others, strict=False))
    return [part for pair in moved.items() for part in pair]
