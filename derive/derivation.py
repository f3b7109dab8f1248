"""One derivation, and everything that is served from it. Each service is imported when it is first used."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, overload

import sympy as sp

from derive.algebra.printing.order import Order
from derive.files import PathLike
from derive.inference.judge import Judge
from derive.inference.steps import Step

if TYPE_CHECKING:
    from derive.fitting import Fit
    from derive.grading.verdict import Verdict
    from derive.inference.vector.working import Loss
    from derive.model.distributions import Distribution


class Derivation:
    """The result of `derive.mle` or `derive.map`. Every step in it has passed its check.

    kind is "closed", "numeric" (no closed form was found) or "none" (no data have an estimate). An estimate that is
    found numerically stands as its own symbol, such as alpha_hat. What does not apply, or has no closed form, is None.
    """

    text: str
    method: str  # "mle" or "map"
    kind: str
    steps: list[Step]
    judge: Judge  # which has confirmed them
    order: Order  # how the notes arrange this model's symbols
    estimates: dict[str, sp.Expr]
    statistics: dict[str, sp.Expr]
    log_likelihood: sp.Expr
    score: dict[str, sp.Expr]
    fisher_information: sp.Expr | sp.ImmutableMatrix | None = None
    bias: dict[str, sp.Expr] | None = None
    variance: dict[str, sp.Expr] | None = None
    posterior: "Distribution | None" = None
    evidence: sp.Expr | None = None
    predictive: sp.Expr | None = None
    loss: "Loss | None" = None

    def function(
        self, labels: Mapping[str, Any] | str | None = None, on_error: str = "raise"
    ) -> Callable[..., dict[str, Any]]:
        """The estimator: it takes the data or their statistics by keyword. With "nan", a failed data set gives nan."""
        raise NotImplementedError

    @overload
    def fit(self, frame: Any, /, *, by: str | Sequence[str], **inputs: Any) -> dict[Any, "Fit"]: ...  # type: ignore[overload-overlap]

    @overload
    def fit(self, frame: Any = None, /, **inputs: Any) -> "Fit": ...

    def fit(self, frame: Any = None, /, **inputs: Any) -> "Fit | dict[Any, Fit]":
        """The estimates for data, with standard errors, intervals and predictions; with `by`, for each group."""
        from derive.tables.fitting import fit

        return fit(self, frame, **inputs)

    def covariates_in(self, frame: Any, headers: Mapping[str, Any], inputs: dict[str, Any]) -> dict[str, Any]:
        """For a prediction: the columns of a frame that have the headers of a fit."""
        from derive.tables import read_covariates

        return read_covariates(self, frame, headers, inputs)

    def code(self, language: str, name: str = "estimate", **options: Any) -> str:
        """The source of a function that stands alone, in python, r, c, javascript or sql."""
        from derive.export import source_code

        return source_code(self, language, name, **options)

    def check(self, text: str, /, ask: str | Sequence[str] | None = None, **inputs: Any) -> "Verdict":
        """Judge an answer or a worked solution."""
        from derive.grading import check

        return check(self, text, ask, **inputs)

    def latex(self, standalone: bool = False, **options: Any) -> str:
        return self._notes("article" if standalone else "latex", **options)

    def markdown(self, **options: Any) -> str:
        return self._notes("markdown", **options)

    def save(self, path: PathLike, **options: Any) -> None:
        """Write the notes in the format that the file's ending names."""
        from derive.notes.render import save

        save(self, path, **options)

    def _notes(self, layout: str, **options: Any) -> str:
        from derive.notes.render import render

        return render(self, layout, **options)

    def _repr_markdown_(self) -> str:
        return self.markdown()

    def __reduce__(self) -> tuple[type, tuple[str, bool]]:
        """The working holds compiled functions, so a pickle keeps the text and derives it again."""
        return type(self), (self.text, self.method == "map")

    def __str__(self) -> str:
        return self._notes("text")

    def __repr__(self) -> str:
        return f"derive.{self.method}({self.text!r})"
