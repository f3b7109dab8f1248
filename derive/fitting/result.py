"""What `d.fit` returns. Whatever is not an estimate is worked out when it is first asked for."""

from collections.abc import Mapping
from typing import Any

from derive.errors import DataError, DeriveError

Ends = dict[str, tuple[Any, Any, str]]  # name -> the lower ends, the upper ends and the method
PROFILE = "profile likelihood"
PROFILE_AT_EDGE = "profile likelihood, with the cut-off for an edge of the support"
POSTERIOR = "posterior, with equal tails"
APPROXIMATE_POSTERIOR = "posterior, approximated by its profile"


def unboxed(value: Any) -> Any:
    """A float, unless it is a true array."""
    return value if getattr(value, "ndim", 0) else float(value)


def headers_of(value: Any) -> list[str]:
    """The names of the columns, if this is a frame that has names for them."""
    names = list(getattr(value, "columns", ()))
    return names if all(isinstance(name, str) for name in names) else []


class Intervals(dict[str, tuple[Any, Any]]):
    """name -> (lower, upper). `method` says what they come from; where they are nan, `withheld` says why."""

    def __init__(self, ends: Mapping[str, tuple[Any, Any]], level: float, method: str, withheld: str | None) -> None:
        super().__init__(ends)
        self.level, self.method, self.withheld = level, method, withheld

    def __repr__(self) -> str:
        return f"{super().__repr__()}  # {self.level * 100:g}%, from the {self.method}"


class Fit:
    """A model fitted to data. `print(fit)` gives a table."""

    derivation: Any
    estimates: dict[str, Any]
    labels: Mapping[str, list[Any]] = {}  # input -> its categories, in the order of the results
    headers: Mapping[str, list[str]] = {}  # input -> the columns that it was read from
    dropped: int = 0  # rows that were left out, on request, for a missing cell
    _predictor: Any

    @property
    def n(self) -> int | None:
        """The number of observations in all samples, if it is known."""
        raise NotImplementedError

    @property
    def log_likelihood(self) -> Any:
        """With its constants, and without the prior."""
        raise NotImplementedError

    @property
    def _errors(self) -> tuple[dict[str, Any], str | None]:
        raise NotImplementedError

    @property
    def stderr(self) -> dict[str, Any]:
        """From the curvature of the objective, in the user's own symbols; nan where withheld."""
        return self._errors[0]

    @property
    def withheld(self) -> str | None:
        """Why some standard errors are nan."""
        return self._errors[1]

    def interval(self, level: float = 0.95) -> Intervals:
        if not 0 < level < 1:
            raise DeriveError(f"the level lies between 0 and 1, such as 0.95; it is not {level}")
        return self._intervals(level)

    def _intervals(self, level: float) -> Intervals:
        raise NotImplementedError

    def axes(self, name: str) -> list[list[Any]]:
        """The labels along each axis of an estimate."""
        return []

    def predict(self, frame: Any = None, /, **inputs: Any) -> Any:
        """The mean of a new observation with these covariates, or its likeliest class."""
        return self._predictor.predict(**self._covariates(frame, inputs))

    def predict_proba(self, frame: Any = None, /, **inputs: Any) -> Any:
        """The probability of each class, or the mass or density at the values given."""
        return self._predictor.predict_proba(**self._covariates(frame, inputs))

    def _covariates(self, frame: Any, inputs: dict[str, Any]) -> dict[str, Any]:
        """From a frame, the columns that the fit was read from."""
        inputs = {name: self._in_order(name, value) for name, value in inputs.items()}
        if frame is None:
            return inputs
        return self.derivation.covariates_in(frame, self.headers, inputs) | inputs

    def _in_order(self, name: str, value: Any) -> Any:
        """Where the columns have names, both here and in the fit, they go by those and not by their places."""
        fitted, given = self.headers.get(name), headers_of(value)
        if not fitted or not given or given == fitted:
            return value
        if sorted(given) != sorted(fitted):
            raise DataError(f"{name} was fitted with the columns {', '.join(fitted)}, but has {', '.join(given)}")
        return value[fitted]

    def as_dict(self, level: float = 0.95) -> dict[str, Any]:
        """Plain values that `json.dumps` takes."""
        from derive.fitting.report import record

        return record(self, level)

    def __repr__(self) -> str:
        from derive.fitting.report import table

        return table({(): self}, (), 0.95)
