import json

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fit_data import BAYES, FRAME, LINE, NORMAL, RESPONSE, TABLE, X, derived
from pytest import approx

import derive
from derive.cli import main


@pytest.mark.parametrize("library", [pd, pl])
def test_frames(library):
    frame = library.DataFrame({"Dose": X, "Y": 2 * X + [1, -1] * 4, "site": ["b", "a"] * 4, "gap": [1.0] * 7 + [None]})
    line = derived("y[i] ~ Normal(a + b*x[i], sigma^2); known sigma")
    fit = line.fit(frame, columns={"x": "dose"}, sigma=2)
    assert fit.predict(frame) == approx(np.polyval(np.polyfit(X, frame["Y"], 1), X))
    groups = line.fit(frame, columns={"x": "dose"}, by="site", sigma=2)
    assert {site: each.estimates["a"] for site, each in groups.items()} == approx({"a": -1, "b": 1})
    with pytest.raises(derive.DataError, match="row 7, column 'gap': the value is missing"):
        line.fit(frame, columns={"x": "gap"}, sigma=2)


def test_the_command(tmp_path, capsys):
    (path := tmp_path / "data.csv").write_text("site;Height\na;1,5\nb;2\na;2,5\n\nb;-4\nc;1\n")
    command = ["fit", NORMAL, str(path), "--column", "x=height"]
    assert main([*command, "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["n"], printed["estimates"]["mu"]) == (5, approx(0.6))
    assert main(["fit", NORMAL, *command[3:], str(path), "--by", "site"]) == 2
    assert "group c: no estimate" in capsys.readouterr().err
    assert main([*command, "--by", "site", "--keep-going", "--json"]) == 0
    groups = json.loads(capsys.readouterr().out)["groups"]
    assert [each.get("estimates", {}).get("sigma") for each in groups] == [0.5, 3, None]
    assert main(["fit", "x[i] ~ Exponential(r)", *command[2:]]) == 2
    assert "row 6, column 'Height'" in capsys.readouterr().err
    assert main(["fit", "x[i] ~ Bernoulli(p)", "--set", "x=1,1,1"]) == 0
    table = capsys.readouterr().out
    assert "n = 3" in table and "profile likelihood" in table and "withheld: the estimate is on an edge" in table


def test_naive_bayes_from_a_frame():
    fit = derive.mle(BAYES).fit(FRAME, columns={"c": "kind"})
    assert fit.labels == {"c": ["ill", "well"]} and fit.axes("mu") == [["ill", "well"], ["age", "dose"]]
    alone = derive.mle("x[i] ~ Normal(mu, sigma^2)").fit(x=TABLE[RESPONSE > 0, 0]).interval()
    assert [end[1, 0] for end in fit.interval()["sigma"]] == approx(alone["sigma"])
    assert (fit.predict(FRAME[["dose", "age"]]) == fit.predict(x=TABLE)).all()
    with pytest.raises(derive.DataError, match="which columns of the frame make up x"):
        derive.mle(BAYES).fit(FRAME.assign(id=range(40)), columns={"c": "kind"})


def test_the_command_with_vectors_and_labels(tmp_path, capsys):
    FRAME.assign(Y=RESPONSE).to_csv(path := tmp_path / "data.csv", sep=";", decimal=",")
    assert main(["fit", LINE, str(path), "--column", "x=dose,age"]) == 0
    assert "w[dose]" in capsys.readouterr().out
    model = "kind[i] ~ Categorical(p); p ~ Dirichlet(2)"
    assert main(["fit", model, str(path), "--labels", "kind=ill,well,lost", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["labels"] == {"kind": ["ill", "lost", "well"]} and printed["estimates"]["p"][1] == approx(1 / 43)


def test_a_file_with_two_samples_of_different_lengths(tmp_path, capsys):
    rows = ["site,g,x,y", "n,a,1,4", "n,a,2,6", "n,b,5,", "n,b,7,", "s,a,0,1", "s,a,2,", "s,b,3,"]
    (path := tmp_path / "data.csv").write_text("\n".join(rows))
    model = "x[i] ~ Normal(mu[g[i]], sigma^2); y[j] ~ Normal(nu, sigma^2)"
    assert main(["fit", model, str(path), "--by", "site", "--json"]) == 0
    north, south = json.loads(capsys.readouterr().out)["groups"]
    assert (north["n"], north["estimates"]["nu"], south["n"], south["estimates"]["mu"]) == (6, 5, 4, [1, 3])


def test_an_error_names_the_column_of_a_vector():
    frame = {"red": [1, 2], "blue": [3, -1]}
    with pytest.raises(derive.DataError, match="row 1, column 'blue': .* but x is -1") as caught:
        derived("x[i] ~ Multinomial(p=p)").fit(frame)
    assert (caught.value.row, caught.value.column) == (1, 1)


def test_statistics_on_the_command_line(capsys):
    assert main(["fit", "x[i] ~ Categorical(p)", "--set", "N=1,3", "--labels", "x=no,yes"]) == 0
    assert "p[yes]      0.75" in capsys.readouterr().out
