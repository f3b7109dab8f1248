"""Model text to checked LaTeX, against a careful SymPy script that only finds the answer; and the whole command."""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import sympy as sp
from sympy.core.cache import clear_cache

import derive

i, n = sp.symbols("i n", positive=True, integer=True)
x, y = sp.IndexedBase("x", positive=True)[i], sp.IndexedBase("y", real=True)[i]
p, rate, scale, v, a, b, r, k = sp.symbols("p lambda theta v a b r k", positive=True)
mu, m, w = sp.symbols("mu m w", real=True)
q = sp.Symbol("q", positive=True)  # 1 - p: SymPy cannot be told that p < 1


def normal(value, mean, variance):
    return sp.exp(-((value - mean) ** 2) / (2 * variance)) / sp.sqrt(2 * sp.pi * variance)


# name -> (the model, and for the script: the density, the prior, the unknowns)
MODELS = {
    "Bernoulli": ("x[i] ~ Bernoulli(p)", lambda: (p**x * q ** (1 - x), 1, [p])),
    "binomial": ("x[i] ~ Binomial(k, p)", lambda: (sp.binomial(k, x) * p**x * q ** (k - x), 1, [p])),
    "Poisson": ("x[i] ~ Poisson(lambda)", lambda: (rate**x * sp.exp(-rate) / sp.factorial(x), 1, [rate])),
    "geometric": ("x[i] ~ Geometric(p)", lambda: (p * q ** (x - 1), 1, [p])),
    "exponential": ("x[i] ~ Exponential(lambda)", lambda: (rate * sp.exp(-rate * x), 1, [rate])),
    "normal": ("y[i] ~ Normal(mu, sigma^2)", lambda: (normal(y, mu, v), 1, [mu, v])),
    "log-normal": ("x[i] ~ LogNormal(mu, sigma^2)", lambda: (normal(sp.log(x), mu, v) / x, 1, [mu, v])),
    "Rayleigh": ("x[i] ~ Rayleigh(theta)", lambda: (x / scale**2 * sp.exp(-(x**2) / (2 * scale**2)), 1, [scale])),
    "Pareto": ("x[i] ~ Pareto(k, a); known k", lambda: (a * k**a / x ** (a + 1), 1, [a])),
    "gamma scale": (
        "x[i] ~ Gamma(a, scale=theta); known a",
        lambda: (x ** (a - 1) * sp.exp(-x / scale) / (sp.gamma(a) * scale**a), 1, [scale]),
    ),
    "typed density": ("x[i] ~ pdf(a * x^(a - 1), 0 < x < 1); a > 0", lambda: (a * x ** (a - 1), 1, [a])),
    "straight line": ("y[i] ~ Normal(m + w*x[i], sigma^2)", lambda: (normal(y, m + w * x, v), 1, [m, w, v])),
    "Bernoulli, beta prior": (
        "x[i] ~ Bernoulli(p); p ~ Beta(a, b)",
        lambda: (p**x * q ** (1 - x), p ** (a - 1) * q ** (b - 1) / sp.beta(a, b), [p]),
    ),
    "Poisson, gamma prior": (
        "x[i] ~ Poisson(lambda); lambda ~ Gamma(a, b)",
        lambda: (
            rate**x * sp.exp(-rate) / sp.factorial(x),
            b**a * rate ** (a - 1) * sp.exp(-b * rate) / sp.gamma(a),
            [rate],
        ),
    ),
    "normal, normal prior": (
        "y[i] ~ Normal(mu, var=v); mu ~ Normal(m, var=r)",
        lambda: (normal(y, mu, v), normal(mu, m, r), [mu]),
    ),
}


def script(density, prior, unknowns):
    """Sum, expand_log, diff, sums replaced by symbols, solve, simplify, latex."""
    objective = sp.Sum(sp.expand_log(sp.log(density), force=True), (i, 1, n)) + sp.expand_log(sp.log(prior), force=True)
    scores = [sp.factor_terms(sp.diff(objective.subs(q, 1 - p), unknown).expand()).doit() for unknown in unknowns]
    sums = {node: sp.Dummy(real=True) for score in scores for node in score.atoms(sp.Sum)}
    root = sp.solve([score.xreplace(sums) for score in scores], unknowns, dict=True)[-1]
    back = {symbol: node for node, symbol in sums.items()}
    return [sp.latex(sp.simplify(root[unknown]).xreplace(back)) for unknown in unknowns]


def milliseconds(*works, repeats=15):
    """The best CPU time of each in a warm process, with SymPy's cache cleared before each run.

    They take turns, so that a machine whose speed drifts treats them alike.
    """
    times = {work: [] for work in works}
    for work in works * (repeats + 1):
        clear_cache()
        start = time.process_time()
        work()
        times[work].append(time.process_time() - start)
    return [1000 * min(each[1:]) for each in times.values()]


def command(*arguments, repeats=9):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        subprocess.run(arguments, check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return 1000 * min(times)


def main():
    print("| model | script, ms | derive, ms | ratio |\n|---|---:|---:|---:|")
    ratios = []
    for name, (model, parts) in MODELS.items():
        theirs, ours = milliseconds(
            lambda parts=parts: script(*parts()), lambda model=model: derive.estimate(model).latex()
        )
        ratios.append(theirs / ours)
        print(f"| {name} | {theirs:.0f} | {ours:.0f} | {ratios[-1]:.1f} |")
    print(f"| geometric mean | | | {statistics.geometric_mean(ratios):.2f} |\n")
    base = command(sys.executable, "-c", "import sympy")
    print(f'| command | ms | against `python -c "import sympy"` ({base:.0f} ms) |\n|---|---:|---:|')
    for to in ("text", "latex"):
        for method, name in (("mle", "Bernoulli"), ("mle", "normal"), ("map", "Poisson, gamma prior")):
            whole = command(Path(sys.executable).with_name("derive"), method, MODELS[name][0], "--to", to)
            print(f"| `derive {method} --to {to}`, {name} | {whole:.0f} | {whole / base:.2f} |")


if __name__ == "__main__":
    main()
