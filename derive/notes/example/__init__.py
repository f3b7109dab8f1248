"""The worked example: the inputs, the numbers put into the result, and under MAP the MLE beside it."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from derive.notes.example.general import Example
from derive.notes.example.scalar import ScalarExample

if TYPE_CHECKING:
    from derive.derivation import Derivation


def example_of(derivation: "Derivation", inputs: Mapping[str, Any], labels: Any = None) -> Example:
    """A derivation with named statistics has scalar formulas, which numbers can be put into."""
    return (ScalarExample if derivation.is_scalar else Example)(derivation, inputs, labels)
