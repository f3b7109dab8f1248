"""The estimator as a Python function."""

from typing import Any

from derive.errors import DataError
from derive.inference.solution import Solution
from derive.inference.statistics import Statistics
from derive.model.model import Model, base_of
from derive.numeric.call import Call
from derive.numeric.guards import require_an_estimate
from derive.numeric.inputs import check_on_error
from derive.numeric.route import Route


class Estimator:
    """Takes the data and the known symbols by keyword, or the statistics in place of the data."""

    def __init__(self, model: Model, solution: Solution, statistics: Statistics, on_error: str = "raise") -> None:
        check_on_error(on_error)
        require_an_estimate(model, solution)
        self.model, self.solution, self.statistics, self.on_error = model, solution, statistics, on_error
        self._routes: dict[tuple[str, ...], Route] = {}

    def __call__(self, /, *positional: Any, **given: Any) -> dict[str, Any]:
        if positional:
            names = [f"{base_of(each)}=..." for each in (*self.model.data, *self.model.singles, *self.model.known)]
            raise DataError(f"pass the inputs by name: f({', '.join(names)})")
        if (route := self._routes.get(keys := tuple(given))) is None:
            route = self._routes[keys] = Route(self.model, self.solution, self.statistics, keys)
        return Call(route, *route.read(given), self.on_error == "raise").results()
