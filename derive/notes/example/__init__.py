"""The worked example: the inputs, the numbers put into the result, and under MAP the MLE beside it."""

from derive.notes.example.example import Example

__all__ = ["Example"]
