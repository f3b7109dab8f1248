"""The cells of a scalar family with parameters by group or by column, and its scalar estimator on each."""

import ast
from typing import Any

from derive.export.tree import assign, call, loop
from derive.export.vector.writer import Writer, words
from derive.inference.stages import ByLevel, Indexed, Level


class Cells:
    """Data with columns are laid out row after row, as one long sample."""

    def __init__(self, writer: Writer, stage: ByLevel) -> None:
        self.writer, self.stage, self.is_wide = writer, stage, stage.rank == 2
        self.length = writer.value("n * width" if self.is_wide else "n")
        self.done: dict[str, Indexed] = {}  # the unknowns that have a value so far
        self.long: dict[str, str] = {}  # a name of the model -> its value for each observation
        for each in stage.parameters:
            if not each.sought and (each.by or each.per_column):
                size = writer.cell(self.axes(each), self.length)[1]
                self._lay_out(each, call("spread", writer.name(each.name), size, words(each.name)))

    def axes(self, parameter: Indexed | Level) -> list[tuple[Any, Any]]:
        writer, axes = self.writer, self.writer.axes(parameter.by)
        if self.is_wide:
            axes = [(writer.value("codes[row]", codes=codes), count) for codes, count in axes]
        return axes + [(writer.value("place % width"), writer.names("width"))] if parameter.per_column else axes

    def _lay_out(self, parameter: Indexed, values: Any) -> None:
        code = self.writer.cell(self.axes(parameter), self.length)[0]
        self._keep(parameter.name, self.writer.value("flat(values)[code]", values=values, code=code))

    def _keep(self, name: str, values: ast.expr) -> None:
        self.long[name] = self.writer.names.fresh(f"each_{name}")
        self.writer.body.append(assign(self.long[name], values))

    def argument(self, name: str, is_array: bool) -> ast.expr:
        writer, given = self.writer, self.writer.model.inputs.get(name)
        if name not in self.long and given is None:
            if (found := self.done.get(name)) is None:
                # The estimate does not depend on an unknown of a later level, so any allowed value will do.
                return writer.value("zeros(size(own)) + v" if is_array else "v", v=float(self.stage.starts[name]))
            self._lay_out(found, writer.name(name))
        elif name not in self.long and given.kind != "known" and self.is_wide:
            if given.ranks[0] == 2 and name != self.stage.data:
                writer.require(
                    writer.value("columns(x) == width", x=writer.name(name)),
                    f"{name} must have the columns of the data",
                )
            self._keep(name, writer.value("flat(x)" if given.ranks[0] == 2 else "x[row]", x=writer.name(name)))
        elif name not in self.long:
            return writer.value("x[own]" if is_array else "x", x=writer.name(name))
        return writer.value("x[own]" if is_array else "x[own[0]]", x=self.long[name])

    def solved(self, derivation: Any) -> ast.expr:
        """A scalar estimator, on the observations at the places `own`."""
        given = {entry.base.name: self.argument(entry.base.name, True) for entry in derivation.model.data}
        given |= {symbol.name: self.argument(symbol.name, False) for symbol in derivation.model.known}
        return self.writer.scalar_call(derivation, given)

    def size(self, level: Level) -> ast.expr:
        return self.writer.cell(self.axes(level), self.length)[1]

    def estimate(self, level: Level, derivation: Any) -> None:
        writer, solved = self.writer, self.solved(derivation)
        code, size = writer.cell(self.axes(level), self.length)
        writer.add("groups = cells(code, size)", code=code, size=size)
        body = writer.piece("own = member(groups, k); found = value", value=solved)
        for name in level.unknowns:
            writer.add("hat = zeros(size)", hat=writer.name(name), size=size)
            body += writer.piece("hat[k] = lookup(found, key)", hat=writer.name(name), key=words(name))
        writer.body.append(loop(writer.names("k"), size, body))
        self.has_changed(level)

    def has_changed(self, level: Level) -> None:
        for name in level.unknowns:
            self.done[name] = Indexed(name, level.by, level.per_column)
            self.long.pop(name, None)
