"""Standard errors against finite differences of SciPy's densities."""

from itertools import combinations_with_replacement, product

import numpy as np
import pytest
from by_hand import log_densities

import derive
from derive.model.array_sampling import ArraySample, Lengths

SMALL = Lengths(rows=14, columns=2, classes=2, later=2, categories=2)
STEP = 1e-3  # in standard errors
MODELS = [
    "y[i] ~ Normal(a[g[i]] + b[g[i]]*x[i], sigma^2)",
    "x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)",
    "y[i] ~ Normal(dot(w, x[i]), exp(dot(v, z[i])))",
    "y[i] ~ Poisson(theta[g[i]]*t[i]); theta[k] ~ Gamma(3, beta); beta ~ Gamma(2, 1)",
    "x[i] ~ MultivariateNormal(mu, Sigma); Sigma ~ InverseWishart(nu, Psi)",
    "x[i] ~ Dirichlet(alpha[g[i]])",
]


def moves_of(fit):
    """One for each free entry. A symmetric matrix moves on both sides of its diagonal."""
    for name, errors in fit.stderr.items():
        for place in np.ndindex(np.shape(errors)):
            if name != "Sigma" or place[0] <= place[1]:
                move = np.zeros(np.shape(errors))
                move[place] = move[place[::-1] if name == "Sigma" else place] = STEP * np.asarray(errors)[place]
                yield name, move


@pytest.mark.parametrize("model", MODELS)
def test_the_errors_match_the_curvature(model):
    d = derive.estimate(model)
    sample = ArraySample(d.model, 1, SMALL)
    inputs = {name: sample.arrays[name] for name in d.model.inputs}
    fit = d.fit(**inputs)
    values, moves = inputs | {name: codes - 1 for name, codes in sample.codes.items()}, list(moves_of(fit))

    def objective(*steps):
        moved = dict(fit.estimates)
        for way, (name, move) in steps:
            moved[name] = moved[name] + way * move
        return sum(log_densities(model, values | moved).values())

    curvature = np.empty((len(moves), len(moves)))
    for row, column in combinations_with_replacement(range(len(moves)), 2):
        corners = (a * b * objective((a, moves[row]), (b, moves[column])) for a, b in product((1, -1), repeat=2))
        curvature[row, column] = curvature[column, row] = -sum(corners) / (2 * STEP) ** 2
    assert np.linalg.inv(curvature).diagonal() == pytest.approx(1, rel=1e-4)
    assert not fit.interval().withheld and d.markdown(data=inputs)
