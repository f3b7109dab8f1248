"""The parts whose law is a vector family."""

import sympy as sp

from derive.algebra.nodes import Entry
from derive.algebra.terms import depends, factors
from derive.errors import ModelError, UnsupportedError
from derive.model.vector.parts import Counts, Gaussian, Indexed, NormalPrior, Proportions
from derive.model.vector.roles import IDENTITY, Roles
from derive.model.vector.statements import Law


def counts(law: Law, roles: Roles) -> Counts:
    is_labels = law.family == "Categorical"
    if is_labels and not law.indices:
        raise ModelError("categorical data need an index", law.span, f"write {law.name}[i] on the left")
    rank = len(law.indices) + (not is_labels)
    roles.takes(law.name, "labels" if is_labels else "numbers", rank)
    parameter = roles.indexed(law.arguments["p"], law, "Categorical(theta) or Categorical(theta[c[i]])")
    if not parameter.sought:
        roles.takes(parameter.name, "known", len(parameter.by) + parameter.per_column + 1)
    concentration = None
    if prior := roles.priors.get(sp.Symbol(parameter.name)):
        if prior.family != "Dirichlet":
            raise UnsupportedError("the prior on probabilities that sum to 1 must be a Dirichlet", prior.span)
        if any(depends(prior.formulas, [index]) for index in prior.indices):
            raise UnsupportedError("all rows must share one prior", prior.span, "write Dirichlet(alpha)")
        concentration = roles.known_formula(prior.arguments["alpha"], prior, 0, 1)
        if concentration.is_number and not concentration > 0:
            raise ModelError("an argument is outside its range", prior.span, "it needs alpha > 0")
    return Counts(law.name.name, parameter, is_labels, rank, concentration, _trials(law, roles))


def _trials(law: Law, roles: Roles) -> sp.Expr | None:
    """The counts give the number of trials, so a name for it need not be given a value."""
    trials = law.arguments.get("trials")
    if trials is None or (trials := roles.text.fixed.get(trials, trials)).is_Integer:
        return trials
    name = trials.base if isinstance(trials, Entry) and trials.indices == (roles.index,) else trials
    if not name.is_Symbol or name in roles.sought:
        raise roles.text.unsupported("the number of trials is a known name or a whole number", law.trees["trials"])
    roles.takes(name, *(("known", 0) if name == trials else ("numbers", 1)), optional=True)
    return name


def proportions(law: Law, roles: Roles) -> Proportions:
    parameter = roles.indexed(law.arguments["alpha"], law, "Dirichlet(alpha)")
    if parameter.by or not parameter.sought or not law.indices or sp.Symbol(parameter.name) in roles.priors:
        hint = "write x[i] ~ Dirichlet(alpha)"
        raise UnsupportedError("Dirichlet data take one unknown vector, without groups or a prior", law.span, hint)
    roles.takes(law.name, "numbers", 2)
    return Proportions(law.name.name, parameter.name)


def gaussian(law: Law, roles: Roles) -> Gaussian:
    if not law.indices:
        raise UnsupportedError("multivariate normal data need an index", law.span, f"write {law.name}[i] on the left")
    roles.takes(law.name, "numbers", 2)
    mean, covariance, fixed = law.arguments["mean"], law.arguments["cov"], {}
    if (mean := roles.text.fixed.get(mean, mean)).is_number:
        fixed["mean"], mean = mean, sp.Symbol("mean")
    if IDENTITY in factors(covariance) and IDENTITY not in roles.sought:
        if depends(covariance, roles.sought):
            hint = f"write {law.name}[i, j] ~ Normal(mu[j], sigma^2)"
            raise UnsupportedError("independent components are a scalar family by column", law.span, hint)
        fixed["covariance"], covariance = roles.known_formula(covariance / IDENTITY, law, 0), sp.Symbol("covariance")
    mu, sigma = (roles.indexed(each, law, "MultivariateNormal(mu[c[i]], Sigma)") for each in (mean, covariance))
    for parameter, rank in ((mu, 1), (sigma, 2)):
        if not parameter.sought and parameter.name not in fixed:
            roles.takes(parameter.name, "known", len(parameter.by) + rank)
    if sigma.by and sigma.by != mu.by and (mu.sought or mu.by):
        raise UnsupportedError("a covariance by group needs a mean by the same groups", law.span)
    return Gaussian(law.name.name, mu, sigma, _prior_on_the_mean(mu, sigma, roles), fixed)


def _prior_on_the_mean(mean: Indexed, covariance: Indexed, roles: Roles) -> NormalPrior | None:
    if prior := roles.priors.get(sp.Symbol(covariance.name)):
        raise UnsupportedError("a prior on a covariance matrix is not supported", prior.span)
    prior = roles.priors.get(sp.Symbol(mean.name))
    if prior and covariance.sought:
        hint = f"add: known {covariance.name}"
        raise UnsupportedError("a prior on the mean needs a known covariance", prior.span, hint)
    if prior and any(depends(sp.Tuple(*_arguments(prior)), [index]) for index in prior.indices):
        hint = "write MultivariateNormal(mu_0, Sigma_0)"
        raise UnsupportedError("this prior's arguments cannot have indices", prior.span, hint)
    return normal_prior(prior, roles) if prior else None


def _arguments(prior: Law) -> list[sp.Expr]:
    return list((prior.scalar or prior).arguments.values())


def normal_prior(prior: Law, roles: Roles) -> NormalPrior:
    scalar = prior.scalar
    is_normal = scalar and scalar.family and scalar.family.name == "Normal" and not scalar.cuts
    if prior.family != "MultivariateNormal" and not is_normal:
        raise UnsupportedError("this prior must be normal", prior.span, "as in MultivariateNormal(mu_0, Sigma_0)")
    mean, spread = _arguments(prior) if scalar else (prior.arguments["mean"], prior.arguments["cov"])
    is_matrix = not scalar and IDENTITY not in factors(spread) and not spread.is_number
    if is_matrix and not spread.is_Symbol:
        raise UnsupportedError("the prior's covariance is one name, or a multiple of I", prior.span)
    spread = spread.xreplace({IDENTITY: sp.S.One})
    centre = roles.known_formula(mean, prior, *((0,) if scalar else (1, 0)))
    return NormalPrior(centre, roles.known_formula(spread, prior, 2 if is_matrix else 0), is_matrix)
