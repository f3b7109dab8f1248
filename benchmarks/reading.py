"""A million rows: derive's reader against `pandas.read_csv`, which is told the file's conventions.

Pandas keeps text in Arrow's form where that is installed, which is slower, so the faster of its two forms counts.
"""

import os
import subprocess
import sys
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import derive
from derive.tables import Reading, read_datasets

ROWS = 1_000_000
MODEL = "y[i] ~ Normal(a + b*x[i], sigma^2)"
WITH_PANDAS = """
import sys, numpy, pandas
table = pandas.read_csv(sys.stdin.buffer if sys.argv[1] == "-" else sys.argv[1])
print(numpy.polyfit(table.x, table.y, 1, cov=True))
"""


def side_by_side(*works, clock=time.process_time, runs=3):
    def timed(work):
        start = clock()
        work()
        return clock() - start

    return np.min([list(map(timed, works)) for _ in range(runs)], axis=0)


def files():
    """(what it is, the frame, how it is written, derive's options)"""
    random = np.random.default_rng(0)
    exact = pd.DataFrame({"x": random.normal(50, 10, ROWS), "y": random.normal(0, 1, ROWS)})
    short = exact.round(4)
    wide = short.assign(id=range(ROWS), site=random.choice(["north", "south", "central"], ROWS), z=1.5)
    yield "2 columns, 4 decimals", short, {}, {}
    yield "2 columns, 17 digits", exact, {}, {}
    yield "5 columns, one of text", wide, {}, {}
    yield "the same, every cell in quotes", wide, {"quoting": 1}, {}
    yield "the same, semicolons and decimal commas", wide, {"sep": ";", "decimal": ","}, {}
    yield "the same, CRLF", wide, {"lineterminator": "\r\n"}, {}
    yield "the same, UTF-16", wide, {"encoding": "utf-16"}, {}
    yield "the same, 1% of cells missing", wide.mask(random.random(wide.shape) < 0.01), {}, {"drop_missing": True}
    yield "the same, a bad cell in the last row", wide.assign(x=[*short.x[:-1], "12 cm"]), {}, {}
    yield "the same, in 10,000 groups", wide.assign(site=random.integers(10_000, size=ROWS)), {}, {"by": ["site"]}
    many = pd.DataFrame(random.normal(size=(ROWS // 5, 49)).round(4)).add_prefix("x").assign(y=short.y)
    yield "200,000 rows of 50 columns, all used", many, {}, {}
    yield "2 columns, grouped digits", short.assign(x=(short.x * 1000).map("{:,.1f}".format)), {}, {}


def with_derive(derivation, path, options):
    with suppress(derive.DataError):
        return read_datasets(derivation, path, Reading(**options))


def with_pandas(storage, path, writing, by):
    conventions = {key: writing[key] for key in ("sep", "decimal", "encoding") if key in writing}
    with pd.option_context("mode.string_storage", storage):
        frame = pd.read_csv(path, **conventions)
    return [(group.x.to_numpy(), group.y.to_numpy()) for _, group in frame.groupby(by)] if by else frame


def command(arguments, path, cache):
    """With the bytecode compiled, as it is in an installed copy."""
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": cache}
    piped = path.read_bytes() if "-" in arguments else None
    subprocess.run([sys.executable, *arguments], input=piped, env=environment, check=True, capture_output=True)


def show(name, ours, *theirs):
    print(f"| {name} | {ours:.2f} s | {min(theirs):.2f} s | {ours / min(theirs):.2f} |", flush=True)


def main():
    warnings.simplefilter("ignore", pd.errors.DtypeWarning)
    line, regression = derive.mle(MODEL), derive.mle("y[i] ~ Normal(dot(w, x[i]), sigma^2)")
    print("| file | derive | pandas | times as long |\n|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        for at, (name, frame, writing, options) in enumerate(files()):
            frame.to_csv(path := Path(folder, f"{at}.csv"), index=False, **writing)
            ours = partial(with_derive, line if "x" in frame else regression, path, options)
            if frame.y.dtype == frame.iloc[:, 0].dtype:
                read = np.concatenate([dataset.inputs["y"] for dataset in ours().values()])
                np.testing.assert_array_equal(np.sort(read), np.sort(frame.filter(["x", "y"]).dropna().y))
            theirs = (partial(with_pandas, each, path, writing, options.get("by")) for each in ("python", "pyarrow"))
            show(name, *side_by_side(ours, *theirs))
        path = Path(folder, "2.csv")
        for name, source in [("`derive fit` from start to end, against a script", path), ("the same, piped in", "-")]:
            commands = (["-m", "derive", "fit", MODEL, source], ["-c", WITH_PANDAS, source])
            runs = (partial(command, each, path, folder) for each in commands)
            show(name, *side_by_side(*runs, clock=lambda: sum(os.times()[2:4])))


if __name__ == "__main__":
    main()
