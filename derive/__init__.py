"""Declare a statistical model; get its MLE or MAP derivation, checked step by step."""

from typing import TYPE_CHECKING

from derive.errors import CheckError, DataError, DeriveError, ModelError, NoEstimateError, SearchError, UnsupportedError

if TYPE_CHECKING:
    from derive.derivation import Derivation

__all__ = [
    "CheckError",
    "DataError",
    "DeriveError",
    "ModelError",
    "NoEstimateError",
    "SearchError",
    "UnsupportedError",
    "estimate",
    "map",
    "mle",
]


def mle(model: str) -> "Derivation":
    """Derive the maximum likelihood estimator. Priors in the model are ignored."""
    return _derive(model, use_priors=False)


def map(model: str) -> "Derivation":
    """Derive the mode of the posterior."""
    return _derive(model, use_priors=True)


def estimate(model: str) -> "Derivation":
    """MAP if the model has a prior, and MLE otherwise."""
    return _derive(model, use_priors=None)


def _derive(text: str, use_priors: bool | None) -> "Derivation":
    # Imported here, so that `import derive` and `derive --help` do not wait for SymPy.
    from derive.derivation import Derivation

    return Derivation.of(text, use_priors)
