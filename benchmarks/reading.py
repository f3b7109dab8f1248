"""A million rows: `derive.tables.read_inputs` against `pandas.read_csv`, which is told the file's conventions."""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import derive
from derive.tables import read_inputs

ROWS = 1_000_000
MODEL = "y[i] ~ Normal(a + b*x[i], sigma^2)"
WITH_PANDAS = "import sys, numpy, pandas; t = pandas.read_csv(sys.argv[1]); print(numpy.polyfit(t.x, t.y, 1, cov=True))"


def best(work, clock=time.process_time, runs=3):
    times = []
    for _ in range(runs):
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def files():
    """(what it is, the frame, options for writing, options for reading)"""
    random = np.random.default_rng(0)
    exact = pd.DataFrame({"x": random.normal(50, 10, ROWS), "y": random.normal(0, 1, ROWS)})
    wide = exact.round(4).assign(id=range(ROWS), site=random.choice(["north", "south", "east"], ROWS), z=1.5)
    european = {"sep": ";", "decimal": ","}
    yield "2 columns, 4 decimals", exact.round(4), {}, {}
    yield "2 columns, 17 digits", exact, {}, {}
    yield "5 columns, one of text", wide, {}, {}
    yield "the same, text in quotes", wide, {"quoting": 2}, {}
    yield "the same, semicolons and decimal commas", wide, european, european
    yield "the same, with a blank row in the middle", wide.reindex([*range(9), -1, *range(9, ROWS)]), {}, {}


def main():
    derivation = derive.mle(MODEL)
    print("| a million rows, CPU time | derive, s | pandas, s | ratio |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for at, (name, frame, writing, reading) in enumerate(files()):
            frame.to_csv(path := Path(folder, f"{at}.csv"), index=False, **writing)
            np.testing.assert_array_equal(read_inputs(derivation, path)["x"], frame.x.dropna())
            ours, theirs = best(partial(read_inputs, derivation, path)), best(partial(pd.read_csv, path, **reading))
            print(f"| {name} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |")
        path = Path(folder, "2.csv")
        commands = (["-m", "derive", "fit", MODEL, path], ["-c", WITH_PANDAS, path])
        runs = (partial(subprocess.run, [sys.executable, *each], check=True, capture_output=True) for each in commands)
        ours, theirs = (best(run, lambda: sum(os.times()[2:4])) for run in runs)
        print(f"| `derive fit`, start to end, against a script | {ours:.2f} | {theirs:.2f} | {ours / theirs:.1f} |")


if __name__ == "__main__":
    main()
