"""What the names in an answer about vectors mean: the model's own, those of its notes, and the customary ones."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import sympy as sp

from derive.algebra.indexed.nodes import WITHIN, Extent, Ones, Stacked, Table
from derive.algebra.nodes import Binder, Entry, Indicator, Total, relation
from derive.algebra.terms import find
from derive.grading.matrices import Kinds, Listed, Turned
from derive.grading.reading.vocabulary import Vocabulary, key_of
from derive.grading.reading.words import MATRICES
from derive.inference.stages import Counts, Minimise

if TYPE_CHECKING:
    from derive.derivation import Derivation
    from derive.grading.judging.arrays.key import ArrayKey

# Other names for what the notes have, with the number of their indices.
SYNONYMS = {
    **{"n[1]": "N", "N[1]": "N", "N[2]": "M", "n[2]": "M", "N[3]": "M", "n[3]": "M", "N": "n", "D": "d", "C": "K"},
    **{"Y": "y", "X": "x", "y_hat": "eta_hat", "P": "p"},
}
HAS_ONES = re.compile(r"\bones\b|absorb|augment|[ap]p?r?e?pend|x_\{?i?,?0\}? ?= ?1|design(?s:.*)(theta|beta|θ|β)", re.I)
BY_COLUMNS = re.compile(
    r"columns? (are|is|being)? ?(the )?\W{0,3}(mathbf\W)?x|as (its )?columns|\b[dD] ?(\\times|×|x|by) ?[nN]\b"
)


@dataclass
class VectorVocabulary(Vocabulary):
    groups: tuple[sp.Symbol, ...] = ()  # the labels that N_k counts
    matrices: frozenset[sp.Symbol] = frozenset()  # of covariates
    weights: frozenset[sp.Symbol] = frozenset()  # their coefficients, with and without a hat
    observed: frozenset[sp.Symbol] = frozenset()  # the data, as against the known values
    whole: frozenset[sp.Symbol] = frozenset()  # X, fitted values, a lone row of counts: never of one observation
    moving: frozenset[sp.Symbol] = frozenset()  # the unknowns, and the names of the notes that rest on them
    lengths: frozenset[sp.Symbol] = frozenset()  # n, K and the like
    is_two_class: bool = False  # the groups are labelled 0 and 1

    def __post_init__(self) -> None:
        super().__post_init__()
        self.words |= {MATRICES}
        self.symbols = frozenset([*self.own.values(), *self.customary.values()])


def summaries(derivation: "Derivation") -> dict[str, tuple[sp.Symbol, sp.Expr]]:
    """What students name and the notes may not, by key. One with # can only be defined in words."""
    model, i, k, n = derivation.model, derivation.work.i, sp.Dummy("k"), derivation.work.n
    rows = {
        name: Entry(sp.Symbol(name), i)
        for name, each in model.inputs.items()
        if each.kind == "numbers" and each.sample in ("", i.name)
    }
    found = {f"{name}_bar[0]": Total(row, i, n) / n for name, row in rows.items()}
    plain = [name for name, each in model.inputs.items() if each.observed and each.kind == "labels"]
    for labels in map(sp.Symbol, [*model.groupings, *plain][:1]):
        test, kinds = relation(sp.Eq, Entry(labels, i), k), Kinds(labels)
        count = Total(Indicator(test), i, n)
        found |= {"N": Table(count, k, kinds), "#onehot": Table(Table(Indicator(test), k, kinds), i, n)}
        totals = {name: WITHIN[Total](row, i, n, test) for name, row in rows.items() if name != labels.name}
        found |= {f"{name}_bar[1]": Table(total / count, k, kinds) for name, total in totals.items()}
        observed = [total for name, total in totals.items() if model.inputs[name].observed]
        for total in observed * (len(observed) == 1):
            forms = {"#total": total, "#mean": total / count, "#zeros": count - total}
            found |= {name: Table(form, k, kinds) for name, form in forms.items()}
    for part in derivation.stages:
        if isinstance(part, Counts) and part.prior is not None and part.prior.is_Symbol:
            size = Extent(sp.Symbol(part.parameter.name), sp.S.NegativeOne)
            found[f"{part.prior}_0"] = Total(Entry(part.prior, k), k, size)
        if isinstance(part, Minimise) and part.part.scalar and [t.source.is_Symbol for t in part.part.terms] == [0, 1]:
            found["X_tilde"] = found["x_tilde"] = Listed(Ones(n), part.part.terms[1].source)
            found["theta"] = Stacked(*(sp.Symbol(term.name) for term in part.part.terms))
    found["#Xᵀ"] = Turned(sp.Symbol("x"))
    symbols = {key: sp.Dummy(key.strip("#[]01")) if {"#", "["} & set(key) else sp.Symbol(key) for key in found}
    return {key: (symbols[key], formula) for key, formula in found.items() if key not in model.names}


def vocabulary_of(key: "ArrayKey") -> VectorVocabulary:
    model, work = key.model, key.derivation.work
    names = [*(name.name for name in key.definitions if not name.is_Dummy), *key.examples[0].values]
    own = {key_of(name): sp.Symbol(name) for name in (*model.inputs, *map(str, (*model.sought, *model.sizes.values())))}
    own |= {key_of(hat.name): hat for hat in key.hats.values()}
    own |= {name.name: each for name, each in model.fixed.items()}
    own = {name.lower(): each for name, each in own.items() if name in ("W", "W_hat")} | own  # w_k is a row
    customary = {key_of(name): sp.Symbol(name) for name in names if not {"^", "#"} & set(name)}
    customary |= {name: symbol for name, (symbol, _) in key.summaries.items()}
    customary = {other: sp.Symbol(name) for other, name in SYNONYMS.items() if name in names} | customary
    customary |= {f"{name[:-3]}[2]": symbol for name, symbol in customary.items() if name.endswith("_bar[1]")}
    customary = {name[:-3]: symbol for name, symbol in customary.items() if name.endswith("_bar[0]")} | customary
    labelled = [name for name, each in model.inputs.items() if each.kind == "labels"]
    if "#onehot" in customary and labelled and labelled[0] in (*model.groupings, *labelled[:1])[:1]:  # y_ik
        customary |= dict.fromkeys([f"{labelled[0]}[2]", *(["Y", "T"] if "t" in names else [])], customary["#onehot"])
    sums = find(sp.Tuple(key.objective, *work.definitions.values()), Binder)
    sizes = model.sizes | {node.index: node.args[2] for node in sums if node.args[2].is_Symbol}
    terms = [
        term
        for each in key.derivation.stages
        if isinstance(each, Minimise)
        for term in each.part.terms
        if term.kind == "matrix"
    ]
    single_rows = [name for name, each in model.inputs.items() if each.observed and not each.sample]
    return VectorVocabulary(
        *(own, customary, {}, sizes, key.hats, tuple(key.hats), bool(model.priors), sp.S.Zero),
        has_vectors=True,
        groups=tuple(map(sp.Symbol, model.groupings)),
        matrices=frozenset(each for term in terms for each in (term.source, sp.Symbol("X"), sp.Symbol("X_tilde"))),
        weights=frozenset(
            each for t in terms for name in (t.name, "theta") for each in (sp.Symbol(name), work.hat(name))
        ),
        observed=frozenset(sp.Symbol(name) for name, each in model.inputs.items() if each.kind != "known"),
        whole=frozenset(map(sp.Symbol, [*single_rows, *(["X", "X_tilde", "eta", "eta_hat"] if terms else [])])),
        moving=key.moving,
        lengths=frozenset(axis.size for axis in model.axes),
        is_two_class=any(model.inputs[name].kind == "numbers" for name in list(model.groupings)[:1]),
    )


def conventions(words: VectorVocabulary, text: str) -> Iterator[VectorVocabulary]:
    """The usual meanings first, and then those that the prose may have set up for X."""
    if not words.has_vectors:
        yield words
        return
    if re.search(r"N_|Nₖ|\^\{?N\b", text):  # beside N_k, N is not the vector of the counts
        words = replace(words, customary=words.customary | {"N[0]": next(iter(words.sizes.values()))})
    if re.search(r"i ?= ?1\}?\^\{?m\b", text) and "m" not in words.own:  # m observations
        words = replace(words, customary=words.customary | {"m[0]": next(iter(words.sizes.values()))})
    yield words
    own, customary = words.own, words.customary
    if BY_COLUMNS.search(text) and "x" in own:
        yield replace(words, customary=customary | {"X": customary["#Xᵀ"]})
    if (
        HAS_ONES.search(re.sub(r"\b(no|not|without)\b[^.,;)]*", "", text))
        and "X_tilde" in customary
        and "theta" in customary
        and "x" in own
    ):
        stacks = {accent: customary.get(f"theta{accent}") for accent in ("", "_hat")}
        wider = {"X": customary["X_tilde"]} | {f"beta{accent}": each for accent, each in stacks.items() if each}
        yield replace(words, customary=customary | wider)
        yield (words := replace(words, own=own | {"x": customary["X_tilde"]}, customary=customary | wider))
        longer = {name: stacks["_hat" * name.endswith("_hat")] for name, each in own.items() if each in words.weights}
        yield replace(words, own=words.own | longer)
