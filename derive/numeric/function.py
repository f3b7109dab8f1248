"""The estimator as a Python function."""

from typing import Any

from derive.errors import DataError
from derive.inference.blocks.scalar import ScalarBlock
from derive.model.densities import typed_laws
from derive.model.names import base_of
from derive.numeric.call import Call
from derive.numeric.compiler.passes import is_chunked
from derive.numeric.guards import require_an_estimate
from derive.numeric.inputs import check_on_error
from derive.numeric.orthogonal import Orthogonal
from derive.numeric.predictors import predictors_of
from derive.numeric.route import Route
from derive.numeric.typed_densities import DensityCheck


class Estimator:
    """Takes the data and the known symbols by keyword, or the statistics in place of the data."""

    def __init__(self, block: ScalarBlock, on_error: str = "raise") -> None:
        check_on_error(on_error)
        require_an_estimate(block.model, block.solution)
        self.block, self.on_error = block, on_error
        self.model, self.solution, self.statistics = block.model, block.solution, block.named
        self._routes: dict[tuple[str, ...], Route] = {}
        self._orthogonal: dict[tuple[str, ...], Orthogonal] = {}
        self._is_typed = bool(typed_laws(self.model))
        self._density_checks: dict[tuple[str, ...], DensityCheck] = {}

    def __reduce__(self) -> tuple[type, tuple[ScalarBlock, str]]:
        return type(self), (self.block, self.on_error)

    def __call__(self, /, *positional: Any, **given: Any) -> dict[str, Any]:
        if positional:
            names = [f"{base_of(each)}=..." for each in (*self.model.data, *self.model.singles, *self.model.known)]
            raise DataError(f"pass the inputs by name: f({', '.join(names)})")
        if (route := self._routes.get(keys := tuple(given))) is None:
            route = self._routes[keys] = Route(self.model, self.solution, self.statistics, keys)
            if not route.takes_statistics and (predictors := predictors_of(self.model)):
                self._orthogonal[keys] = Orthogonal(self.block, route, predictors)
        values, batch = route.read(given)
        raises = self.on_error == "raise"
        if keys in self._orthogonal:
            results = self._orthogonal[keys].results(values, batch, raises)
        else:
            results = Call(route, values, batch, raises).results()
        return self._density_check(keys, values).checked(results, values, raises) if self._is_typed else results

    def _density_check(self, keys: tuple[str, ...], values: dict[str, Any]) -> DensityCheck:
        if keys not in self._density_checks:
            in_memory = {name for name, value in values.items() if not is_chunked(value)}
            self._density_checks[keys] = DensityCheck(self.model, in_memory)
        return self._density_checks[keys]
