"""What a name is that the text defines in words: `let m_k be the count of category k`."""

from collections.abc import Mapping

import sympy as sp

COUNTS = {"number", "count", "counts", "many", "often", "times", "size", "sizes", "frequency"}
SIZES = {
    "n": {"observations", "examples", "samples", "documents", "points"},
    "K": {"classes", "categories", "groups"},
    "V": {"words", "vocabulary"},
    "d": {"features", "dimensions", "covariates", "regressors", "predictors"},
}
# With one of these, it is something else.
CHANGES = {"not", "without", "other", "others", "except", "fraction", "proportion", "share", "relative", "prior"}
CHANGES |= {
    "squared",
    "squares",
    "log",
    "logs",
    "weighted",
    "centred",
    "centered",
    "ones",
    "pseudo",
    "smoothed",
    "columns",
}


def described(words: list[str], rank: int, customary: Mapping[str, sp.Expr]) -> sp.Expr | None:
    """The statistic with that many indices which the words name, if there is just one."""
    said = set(words)
    if said & {"one-hot", "hot"} and rank in (0, 2):
        return customary.get("#onehot")
    if said & CHANGES:
        return None
    if (
        not rank and said & {"design", "rows", "supT"} and ("matrix" in said or words == ["rows", "of"])
    ):  # or one ends in x_i^T
        return customary.get("X")
    if not rank:
        found = [name for name, nouns in SIZES.items() if said & nouns and not said & {"in", "with", "whose", "where"}]
        return customary.get(found[0]) if len(found) == 1 and said & COUNTS else None
    if said & COUNTS:
        of_binary = "#zeros" if said & {"=0", "0", "zero", "zeros", "absent", "off"} else "#total"
        return customary.get(f"N[{rank}]", customary.get(of_binary) if rank == 2 else None)
    kinds = [kind for kind, nouns in (("#total", {"total", "sum"}), ("#mean", {"mean", "average"})) if said & nouns]
    return customary.get(kinds[0]) if len(kinds) == 1 and "i" not in said else None
