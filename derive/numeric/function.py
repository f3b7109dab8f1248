"""The estimator as a Python function."""

from typing import TYPE_CHECKING, Any

from derive.errors import DataError
from derive.model.model import base_of
from derive.numeric.call import Call
from derive.numeric.guards import require_an_estimate
from derive.numeric.inputs import check_on_error
from derive.numeric.orthogonal import Orthogonal
from derive.numeric.predictors import predictors_of
from derive.numeric.route import Route

if TYPE_CHECKING:
    from derive.scalar_derivation import ScalarDerivation


class Estimator:
    """Takes the data and the known symbols by keyword, or the statistics in place of the data."""

    def __init__(self, derivation: "ScalarDerivation", on_error: str = "raise") -> None:
        check_on_error(on_error)
        require_an_estimate(derivation.model, derivation.solution)
        self.derivation, self.on_error = derivation, on_error
        self.model, self.solution, self.statistics = derivation.model, derivation.solution, derivation.named
        self._routes: dict[tuple[str, ...], Route] = {}
        self._orthogonal: dict[tuple[str, ...], Orthogonal] = {}

    def __reduce__(self) -> tuple[type, tuple["ScalarDerivation", str]]:
        return type(self), (self.derivation, self.on_error)

    def __call__(self, /, *positional: Any, **given: Any) -> dict[str, Any]:
        if positional:
            names = [f"{base_of(each)}=..." for each in (*self.model.data, *self.model.singles, *self.model.known)]
            raise DataError(f"pass the inputs by name: f({', '.join(names)})")
        if (route := self._routes.get(keys := tuple(given))) is None:
            route = self._routes[keys] = Route(self.model, self.solution, self.statistics, keys)
            if not route.takes_statistics and (predictors := predictors_of(self.model)):
                self._orthogonal[keys] = Orthogonal(self.derivation, route, predictors)
        if self._orthogonal and keys in self._orthogonal:
            return self._orthogonal[keys].results(*route.read(given), self.on_error == "raise")
        return Call(route, *route.read(given), self.on_error == "raise").results()
