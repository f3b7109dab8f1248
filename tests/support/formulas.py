"""A derivation's formulas as a caller would use them, through sympy.lambdify."""

import numpy as np
import sympy as sp


def sizes_in(derivation, values):
    sizes = {}
    for name, shape in derivation.model.shapes.items():
        lengths = np.shape(values.get(name.name, 0))
        sizes |= {axis.size.name: length for axis, length in zip(shape, lengths, strict=False)}
    return sizes


def at_the_estimate(derivation, inputs, **options):
    """The inputs and the sizes, with each estimate under its own name and with a hat."""
    estimates = derivation.function(**options)(**inputs)
    values = inputs | estimates | {f"{name}_hat": value for name, value in estimates.items()}
    return values | sizes_in(derivation, values)


def value_of(expr, derivation, values, modules=None):
    names = sorted(expr.free_symbols, key=str)
    arguments = [
        values[name] if name in values else value_of(derivation.statistics[name], derivation, values, modules)
        for name in map(str, names)
    ]
    return sp.lambdify(names, expr, modules)(*arguments)
