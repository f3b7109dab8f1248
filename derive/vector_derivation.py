"""A derivation for a model with vectors, matrices or groups."""

from derive.derivation import Derivation
from derive.errors import UnsupportedError


class VectorDerivation(Derivation):
    def __init__(self, text: str, use_priors: bool | None) -> None:
        raise UnsupportedError("vector models are not supported yet")
