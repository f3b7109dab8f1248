"""Vector estimators against scikit-learn's fastest solver that reaches the same objective. Prints a Markdown table.

Times are CPU times, best of several, so both sides get one thread: idle threads would count against scikit-learn.
A solver counts if its objective is within a millionth of ours; its tolerance is tightened until it is.
"""

import sys
import time
import warnings

import numpy as np
from scipy import sparse
from sklearn import linear_model as lm
from sklearn import naive_bayes as nb
from threadpoolctl import threadpool_limits

import derive

LINE = "y[i] ~ Normal(b + dot(w, x[i]), sigma^2)"
CLASS = "c[i] ~ Categorical(pi); "
TOLERANCES = (1e-4, 1e-6, 1e-8)


def seconds(call):
    """Short calls are repeated, since the clock is coarse."""
    start = time.process_time()
    call()
    once = time.process_time() - start
    repeats, times = max(1, int(0.01 / max(once, 1e-5))), [once]
    for _ in range(7 if once < 0.3 else 1):
        start = time.process_time()
        for _ in range(repeats):
            call()
        times.append((time.process_time() - start) / repeats)
    return min(times)


def tightening(make, *solvers):
    return {name: [make(name, tol) for tol in TOLERANCES] for name in solvers}


def regressions(n, d, random):
    """Yield (name, model, inputs, peers, the objective of b and w, to be minimised)."""
    x = random.normal(size=(n, d)) + 0.5 * random.normal(size=(n, 1))
    eta = 0.3 + x @ (random.normal(size=d) * (np.arange(d) % 2) / np.sqrt(d))
    y, flips, counts = eta + random.normal(size=n), 1.0 * (eta > random.logistic(size=n)), random.poisson(np.exp(eta))

    def squares(b, w):
        return ((y - b - x @ w) ** 2).sum()

    peers = {"lstsq": [lm.LinearRegression()], "cholesky": [lm.Ridge(0, solver="cholesky")]}
    yield "least squares", LINE, {"x": x, "y": y}, peers, squares
    peers = tightening(lambda name, tol: lm.Ridge(4, solver=name, tol=tol), "cholesky", "lsqr", "sparse_cg")
    inputs = {"x": x, "y": y, "sigma": 1, "tau": 0.5}
    yield "ridge", f"{LINE}; w[j] ~ Normal(0, tau^2)", inputs, peers, lambda b, w: squares(b, w) + 4 * w @ w
    peers = tightening(lambda name, tol: lm.Lasso(0.05, precompute=name == "gram", tol=tol), "gram", "plain")
    inputs = {"x": x, "y": y, "sigma": 1, "s": 20 / n}
    yield "lasso", f"{LINE}; w[j] ~ Laplace(0, s)", inputs, peers, lambda b, w: squares(b, w) + n / 10 * abs(w).sum()
    peers = tightening(lambda name, tol: lm.LogisticRegression(solver=name, tol=tol), "lbfgs", "newton-cholesky")
    yield (
        "logistic",
        "y[i] ~ Bernoulli(sigmoid(b + dot(w, x[i]))); w[j] ~ Normal(0, 1)",
        {"x": x, "y": flips},
        peers,
        lambda b, w: (np.logaddexp(0, b + x @ w) - flips * (b + x @ w)).sum() + w @ w / 2,
    )
    peers = tightening(lambda name, tol: lm.PoissonRegressor(alpha=0, solver=name, tol=tol), "lbfgs", "newton-cholesky")
    model = "y[i] ~ Poisson(exp(b + dot(w, x[i])))"
    yield "Poisson", model, {"x": x, "y": counts}, peers, lambda b, w: (np.exp(b + x @ w) - counts * (b + x @ w)).sum()


def classifiers(n, d, random):
    """Yield (name, model, inputs, peer, whether the two results agree)."""
    c, counts = random.integers(0, 3, n), 1.0 * random.poisson(0.3, (n, d))
    model = CLASS + "x[i, j] ~ Normal(mu[c[i], j], sigma[c[i], j]^2)"
    inputs = {"x": random.normal(size=(n, d)), "c": c}
    yield "Gaussian NB", model, inputs, nb.GaussianNB(var_smoothing=0), lambda r, p: (r["sigma"] ** 2, p.var_)
    model = CLASS + "x[i] ~ Multinomial(p=theta[c[i]]); theta[k] ~ Dirichlet(2)"

    def chances(result, peer):
        return result["theta"], np.exp(peer.feature_log_prob_)

    yield "multinomial NB", model, {"x": counts, "c": c}, nb.MultinomialNB(), chances
    yield "multinomial NB, sparse", model, {"x": sparse.csr_array(counts), "c": c}, nb.MultinomialNB(), chances
    model = CLASS + "x[i, j] ~ Bernoulli(theta[c[i], j]); theta[k, j] ~ Beta(2, 2)"
    yield "Bernoulli NB", model, {"x": 1.0 * (counts > 0), "c": c}, nb.BernoulliNB(binarize=None), chances


def report(name, size, model, inputs, peers):
    function = derive.estimate(model).function()
    x, y = inputs["x"], inputs["y" if "y" in inputs else "c"]
    ours = seconds(lambda: function(**inputs))
    theirs, solver = min((seconds(lambda peer=peer: peer.fit(x, y)), solver) for solver, peer in peers.items())
    print(f"| {name} | {size} | {ours * 1e3:.3g} | {theirs * 1e3:.3g} | {solver} | {theirs / ours:.1f} |", flush=True)


def accurate_peers(model, inputs, peers, objective):
    """Each solver at the loosest tolerance that is close to our objective, which none may beat."""
    result = derive.estimate(model).function()(**inputs)
    ours, kept = objective(result["b"], result["w"]), {}
    for solver, attempts in peers.items():
        for peer in attempts:
            peer.fit(inputs["x"], inputs["y"])
            gap = (objective(peer.intercept_, peer.coef_.ravel()) - ours) / abs(ours)
            assert gap > -1e-12, f"{solver} does better on {model}"
            if gap < 1e-6:
                kept[solver] = peer
                break
    return kept


def main(sizes):
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    print("| model | size | derive (ms) | scikit-learn (ms) | solver | times faster |\n|---|---|---|---|---|---|")
    for n, d in sizes:
        for name, model, inputs, peers, objective in regressions(n, d, np.random.default_rng(n)):
            report(name, f"{n:,} x {d}", model, inputs, accurate_peers(model, inputs, peers, objective))
        for name, model, inputs, peer, pair in classifiers(n, d, np.random.default_rng(n)):
            assert np.allclose(*pair(derive.estimate(model).function()(**inputs), peer.fit(inputs["x"], inputs["c"])))
            report(name, f"{n:,} x {d}", model, inputs, {"": peer})


if __name__ == "__main__":
    main([tuple(map(int, size.split("x"))) for size in sys.argv[1:] or ("200x5", "200000x50")])
