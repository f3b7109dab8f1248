"""What the notes cost: printing in a warm process, and the whole command against importing SymPy."""

import os
import subprocess
import sys
import time

from sympy.core.cache import clear_cache

import derive
from derive.notes.render import render

MODELS = {
    "coin, MAP": "x[i] ~ Bernoulli(theta); theta ~ Beta(beta_1, beta_0)",
    "normal": "x[i] ~ Normal(mu, sigma^2)",
    "straight line": "y[i] ~ Normal(a + b*x[i], sigma^2)",
}
LAYOUTS = ("text", "latex", "beamer", "markdown", "html")
RUNS = 7


def printing(derivation, layout):
    """The best CPU time in ms, with the steps already worked out."""
    times = []
    for _ in range(RUNS + 1):
        clear_cache()
        start = time.process_time()
        render(derivation, layout)
        times.append(time.process_time() - start)
    return 1000 * min(times[1:])


def command(*arguments):
    """The CPU time of one run, in ms."""
    child = subprocess.Popen([sys.executable, *arguments], stdout=subprocess.DEVNULL)
    usage = os.wait4(child.pid, 0)[2]
    return 1000 * (usage.ru_utime + usage.ru_stime)


def main():
    print(f"| printing, ms | {' | '.join(LAYOUTS)} |\n|---|{'--:|' * len(LAYOUTS)}")
    for name, model in MODELS.items():
        derivation = derive.estimate(model)
        print(f"| {name} | {' | '.join(f'{printing(derivation, layout):.1f}' for layout in LAYOUTS)} |")
    commands = {"import sympy": ("-c", "import sympy")}
    commands |= {f"derive mle --to {to}": ("-m", "derive", "mle", MODELS["normal"], "--to", to) for to in LAYOUTS[:2]}
    runs = [[command(*arguments) for arguments in commands.values()] for _ in range(RUNS)]
    best = [min(column) for column in zip(*runs, strict=True)]
    print("\n| command | CPU ms | ratio |\n|---|--:|--:|")
    for name, milliseconds in zip(commands, best, strict=True):
        print(f"| `{name}` | {milliseconds:.0f} | {milliseconds / best[0]:.2f} |")


if __name__ == "__main__":
    main()
