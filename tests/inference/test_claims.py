"""What is shown is what is checked: alter any line of a derivation, and the judge withholds it."""

from dataclasses import replace

import pytest
import sympy as sp
from snapshot_files import FILES, derivation_in, model_in

import derive
from derive.algebra.indexed.nodes import times
from derive.algebra.nodes import Best, relation
from derive.algebra.notation import CONSTANT, Among, Boxed, Chain, Grid, Titled, chain
from derive.errors import CheckError
from derive.inference.claims import Cited
from derive.inference.steps import Step, step

TURNED = {"<": ">", ">": "<", "<=": ">=", ">=": "<="}
OTHERS = [
    "x[i] ~ Normal(mu, 1); mu ~ Normal(0, 1000^2)",
    "x[i] ~ Normal(theta^2, 1); -10 < theta < 1",
    "y[i] ~ Poisson(exp(a + b*max(t[i] - 25, 0)))",
    "y[i] ~ Normal(cases(a if t[i] < 1, b if t[i] < 2, c), 1)",
    "x[i] ~ Cauchy(a + 2*b, 1)",
    "y[i] ~ Normal(b + dot(w, x[i]) + c*t[i], sigma^2/v[i]); report r = exp(c)",
    "y[i] ~ StudentT(4, dot(w, x[i]), s); w[j] >= 0",
    "y[i] ~ Categorical(softmax(dot(W, x[i]))); W[k, j] ~ Laplace(0, 1)",
    "c[i] ~ Categorical(pi); x[i] ~ MultivariateNormal(mu[c[i]], Sigma[c[i]])",
    "y[i] ~ Normal(mu, sigma[g[i]]^2)",
]


def scaled(side):
    """A side that is 1% larger, or larger by 1 where it may be 0."""
    if isinstance(side, Titled):
        return Titled(side.args[0], scaled(side.args[1]), *side.args[2:])
    if isinstance(side, Grid):
        return Grid(sp.Tuple(scaled(side.args[0][0]), *side.args[0][1:]), *side.args[1:])
    return side + 1 if side == 0 or isinstance(side, Best) else times(sp.Rational(101, 100), side)


def with_part(line, at, part):
    return line.func(*line.args[:at], part, *line.args[at + 1 :])


def alterations(line):
    """The line with one thing made false: a side of an equation changed, or an inequality turned round."""
    if isinstance(line, (Boxed, sp.Tuple)):
        yield from (with_part(line, at, new) for at, part in enumerate(line.args) for new in alterations(part))
    elif isinstance(line, sp.Rel):
        yield relation(type(line), line.rhs, line.lhs)
    elif isinstance(line, Among):
        yield with_part(line, 1, line.args[1] + 1)
    elif not isinstance(line, Chain):
        yield scaled(line)
    else:
        for at in range(1, len(line.args), 2):
            sign, side = line.args[at].name, line.args[at + 1]
            if sign in TURNED:
                yield chain(*line.args[:at], TURNED[sign], *line.args[at + 1 :])
            elif sign in ("=>", "<=>"):
                yield from (with_part(line, at + 1, new) for new in alterations(side))
                yield from (with_part(line, 0, new) for new in alterations(line.args[0]) if len(line.args[0].args) > 3)
            elif side != CONSTANT:
                yield with_part(line, at + 1, side**2 if sign == "propto" else scaled(side))


def assert_every_alteration_is_refused(d):
    claims = [claim for each in d.steps for claim in each.all_claims() if not isinstance(claim, Cited)]
    assert len(claims) > 3
    for claim in claims:
        for line in alterations(claim.line):
            with pytest.raises(CheckError):
                d.judge.confirm([step("plain_line", replace(claim, line=line))])
                print("accepted:", line)


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_no_altered_line_passes(path):
    assert_every_alteration_is_refused(derivation_in(path))


@pytest.mark.parametrize("model", OTHERS)
def test_no_altered_line_passes_away_from_the_textbook(model):
    assert_every_alteration_is_refused(derive.estimate(model))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_no_displayed_line_is_merely_cited(path):
    assert not any(isinstance(claim, Cited) for each in derivation_in(path).steps for claim in each.claims)


@pytest.mark.parametrize("name", ["coin-beta-prior", "normal", "gamma", "ridge", "multivariate-normal"])
def test_a_step_that_is_made_wrongly_never_reaches_the_notes(name, monkeypatch):
    """Each step in turn is altered as it is made, as a slip in the source would alter it."""
    path, make = next(path for path in FILES if path.stem == name), Step.__init__
    for target in [each for each in derivation_in(path).steps if each.claims]:

        def make_wrongly(self, rule, claims=(), details=None, target=target):
            if rule == target.rule and claims:
                claims = (replace(claims[0], line=next(alterations(claims[0].line))), *claims[1:])
            make(self, rule, claims, details or {})

        monkeypatch.setattr(Step, "__init__", make_wrongly)
        with pytest.raises(CheckError):
            derive.estimate(model_in(path)).latex()


def test_a_line_that_is_false_only_past_a_far_threshold_is_refused():
    d = derive.mle("y[i] ~ Normal(a*min(t[i], 5000), 1)")
    [claim] = next(each for each in d.steps if each.rule == "take_logs").claims
    [cap] = claim.line.atoms(sp.Min)
    with pytest.raises(CheckError):
        d.judge.require(replace(claim, line=claim.line.xreplace({cap: max(cap.args, key=lambda arg: len(arg.args))})))


def test_a_slope_without_the_pull_of_a_wide_prior_is_refused():
    d = derive.map("x[i] ~ Normal(mu, 1); mu ~ Normal(0, 1000^2)")
    [claim] = next(each for each in d.steps if each.rule == "differentiate").claims
    with pytest.raises(CheckError):
        d.judge.require(replace(claim, line=with_part(claim.line, 2, claim.line.args[2] + sp.Symbol("mu") / 10**6)))
