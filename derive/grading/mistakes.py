"""Names a wrong answer by deriving its rivals from the model, and comparing by value."""

from collections.abc import Callable, Iterator

import numpy as np
import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.quadrature import Array
from derive.grading.moments import moment_estimates
from derive.grading.question import Question
from derive.grading.results import close, uses_data, values_on
from derive.grading.samples import Batch, with_estimates
from derive.inference.problem import score_of

Rival = Callable[[Question, Batch, sp.Symbol], Iterator[Array]]


def name_mistake(question: Question, unknown: sp.Symbol, formula: sp.Expr) -> str | None:
    is_number = question.given is not None and not uses_data(question, formula)
    batch = question.given if question.given and is_number else question.samples.moderate[0]
    values = values_on(question, batch, formula)
    truth = batch.values[question.words.hats[unknown]]
    with np.errstate(all="ignore"):
        if unknown in batch.best and _ignores_a_bound(question, unknown, formula) and not is_number:
            return "boundary"
        for name, rivals in RIVALS.items():
            if (unknown in batch.best or name in ("reciprocal", "sign")) and not (
                is_number and name == "parametrisation"
            ):
                for rival in _cached(question, batch, unknown, name, rivals):
                    exists = np.isfinite(rival) & ~close(rival, truth)
                    if exists.mean() >= 0.3 and close(values, rival, 5e-3 if is_number else 1e-4)[exists].mean() >= 0.9:
                        return name
        if is_number or unknown not in batch.best:
            return None
        return "other-root" if _is_root(batch, unknown, values) else "factor" if _is_multiple(values, truth) else None


def _cached(question: Question, batch: Batch, unknown: sp.Symbol, name: str, rivals: Rival) -> list[Array]:
    store = question.key.rivals if batch is not question.given else {}
    if (unknown, name) not in store:
        store[unknown, name] = [rival + np.zeros(batch.count) for rival in rivals(question, batch, unknown)]
    return store[unknown, name]


def _truth(question: Question, batch: Batch, unknown: sp.Symbol) -> Array:
    return batch.values[question.words.hats[unknown]]


def _mle(question: Question, batch: Batch, unknown: sp.Symbol) -> Iterator[Array]:
    if question.model.priors and unknown in (found := question.key.mle_on(batch)):
        yield found[unknown]


def _posterior_mean(question: Question, batch: Batch, unknown: sp.Symbol) -> Iterator[Array]:
    posterior = question.derivation.posterior if question.model.priors else None
    if posterior and (mean := posterior.formula("mean")) is not None:
        yield batch.of(mean)


def _unbiased(question: Question, batch: Batch, unknown: sp.Symbol) -> Iterator[Array]:
    """A variance divided by n - 1, or by n less the number of the other unknowns."""
    model = question.model
    laws = [
        law for law in model.observations if "var" in law.arguments and unknown in law.arguments["var"].free_symbols
    ]
    if laws and not model.priors:
        sizes = [batch.of(model.sizes[law.variable.indices[0]]) for law in laws if isinstance(law.variable, Entry)]
        is_precision = (
            batch.of(laws[0].arguments["var"], {unknown: np.full(1, 2.0)})[0]
            < batch.of(laws[0].arguments["var"], {unknown: np.ones(1)})[0]
        )
        for lost in {1, max(len(model.sought) - 1, 1)}:
            yield _truth(question, batch, unknown) * (sum(sizes) / (sum(sizes) - lost)) ** (-1 if is_precision else 1)


def _moments(question: Question, batch: Batch, unknown: sp.Symbol) -> Iterator[Array]:
    if batch.has_data and unknown in (found := moment_estimates(batch)):
        yield found[unknown]


def _other_parameters(question: Question, batch: Batch, unknown: sp.Symbol) -> Iterator[Array]:
    """A variance for a standard deviation, 1 - p for p, a known rate as a scale, or a count that starts elsewhere."""
    derivation, truth = question.derivation, _truth(question, batch, unknown)
    yield from (truth**2, np.sqrt(truth), np.where((truth >= 0) & (truth <= 1), 1 - truth, np.nan))
    if derivation.kind == "closed" and batch.has_data:
        plain = {name: value for name, value in batch.values.items() if name not in derivation.solution.definitions}
        changes = [{name: plain[name] ** exponent} for name in question.model.known for exponent in (-1, 0.5)]
        counts = [
            law.variable.base for law in question.model.observations if "start" in law.arguments and law.variable.args
        ]
        changes += [{name: plain[name] + shift} for name in counts for shift in (1, -1)]
        yield from (with_estimates(derivation, plain | change)[batch.hats[unknown]] for change in changes)


RIVALS: dict[str, Rival] = {
    "mle-for-map": _mle,
    "posterior-mean": _posterior_mean,
    "unbiased": _unbiased,
    "reciprocal": lambda *about: iter([1 / _truth(*about)]),
    "sign": lambda *about: iter([-_truth(*about)]),
    "moments": _moments,
    "parametrisation": _other_parameters,
}


def _ignores_a_bound(question: Question, unknown: sp.Symbol, formula: sp.Expr) -> bool:
    """Right wherever the estimate is a root of the score. Under MAP that may be the MLE too, but this says more."""
    batches = question.samples.moderate
    if len(batches[0].branches) == 1 and not question.model.stated:
        return False
    rights = [close(values_on(question, batch, formula), batch.best[unknown])[batch.interior] for batch in batches]
    return sum(map(len, rights)) >= 5 and np.concatenate(rights).mean() > 0.97


def _is_root(batch: Batch, unknown: sp.Symbol, values: Array) -> bool:
    if batch.model.is_discrete(unknown):
        return False
    score = score_of(batch.derivation.objective.problem, unknown)
    there, beside = (np.abs(batch.of(score, batch.best | {unknown: values * scale})) for scale in (1, 1.01))
    return bool(np.mean(there < 1e-5 * beside) > 0.9)


def _is_multiple(values: Array, truth: Array) -> bool:
    ratios = (values / truth)[np.abs(truth) > 1e-9]
    return len(ratios) > 2 and bool(
        ratios[0] != 0 and close(ratios, ratios[0]).all() and not close(ratios[0], np.ones(1))[0]
    )
