"""Generalised linear models: of counts, costs and shares."""

from typing import Any

from fastlin import parameters
from fastlin.estimators.base import Fit
from fastlin.estimators.columns import keep_arguments
from fastlin.estimators.lasso import alpha_and_l1_ratio
from fastlin.estimators.logistic import limits_of, record
from fastlin.estimators.reference import documented
from fastlin.estimators.regressor import LEAST_SQUARES, Regressor
from fastlin.families.base import Family
from fastlin.families.binomial import Binomial
from fastlin.families.negative_binomial import NegativeBinomial
from fastlin.families.tweedie import GAMMA, POISSON, Tweedie, checked_power


def record_glm(model: Regressor, fit: Fit) -> None:
    record(model, fit)
    model.n_iter_ = max(fit.solution.steps, fit.problem.family.quadratic * 1)


def _tags(model: Regressor) -> Any:
    tags = Regressor.__sklearn_tags__(model)
    tags.target_tags.positive_only = getattr(model, "power", 1) != 0
    return tags


@documented
class PoissonRegressor(Regressor):
    """For counts: models the mean of y as exposure × exp(w·x + b + offset).

    {deviance}

    Parameters
    ----------
    {glm}

    Attributes
    ----------
    {glm_attributes}
    """

    _unpenalised = "PoissonRegressor(alpha=0)"
    _record, __sklearn_tags__ = record_glm, _tags
    _penalty_on_mean = _gains_from_a_start = True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _kind(self, fitted: bool = False) -> Family:
        return POISSON


@documented
class GammaRegressor(Regressor):
    """For costs and durations above 0, whose spread grows with their mean, exp(w·x + b).

    {deviance}

    Parameters
    ----------
    {glm}

    Attributes
    ----------
    {glm_attributes}
    """

    _unpenalised = "GammaRegressor(alpha=0)"
    _record, __sklearn_tags__ = record_glm, _tags
    _penalty_on_mean = _gains_from_a_start = True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _kind(self, fitted: bool = False) -> Family:
        return GAMMA


@documented
class TweedieRegressor(Regressor):
    """For a y whose variance goes as its mean to some power.

    {deviance}

    Parameters
    ----------
    power : float
        0 is least squares, 1 Poisson, 2 gamma and 3 inverse Gaussian. Between 1 and 2, y is a
        total cost that may be zero. No distribution has a power between 0 and 1.
    link : "auto", "identity" or "log"
        "auto" is the logarithm for a power above 0.
    {glm}

    Attributes
    ----------
    power_, link_
    {glm_attributes}
    """

    _unpenalised = "TweedieRegressor(alpha=0)"
    power_: float
    link_: Any
    __sklearn_tags__ = _tags
    _penalty_on_mean = _gains_from_a_start = True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        power: float = 0.0,
        alpha: float = 1.0,
        l1_ratio: float = 0.0,
        link: str = "auto",
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _kind(self, fitted: bool = False) -> Family:
        if fitted and "link_" in self.__dict__:
            power, link = self.power_, self.link_
        else:
            power = checked_power(self.power)
            link = parameters.choice("link", self.link, ("auto", "identity", "log"))
        identity = link == "identity" or (link == "auto" and power <= 0)
        return LEAST_SQUARES if identity and not power else Tweedie(power, identity)

    def _record(self, fit: Fit) -> None:
        record_glm(self, fit)
        self.power_, self.link_ = float(self.power), "log" if self._has_log_link() else "identity"


@documented
class NegativeBinomialRegressor(Regressor):
    """For overdispersed counts, whose variance is mean + `dispersion_` × mean².

    {deviance}

    Parameters
    ----------
    {glm}

    Attributes
    ----------
    dispersion_ : float
        By maximum likelihood, jointly with the coefficients. Zero is the Poisson model.
    {glm_attributes}
    """

    _unpenalised = "NegativeBinomialRegressor(alpha=0)"
    __sklearn_tags__ = _tags
    _penalty_on_mean = _gains_from_a_start = True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _kind(self, fitted: bool = False) -> Family:
        known = self.__dict__.get("dispersion_", 0.0) if fitted else 0.0
        return NegativeBinomial(parameters.number("dispersion_", known))

    def _record(self, fit: Fit) -> None:
        record_glm(self, fit)
        self.dispersion_ = fit.family.nuisance


@documented
class BinomialRegressor(Regressor):
    """For shares from 0 to 1, with log odds w·x + b. The weights are the numbers of trials.

    {deviance}

    Parameters
    ----------
    {glm}

    Attributes
    ----------
    {glm_attributes}
    """

    _unpenalised = "BinomialRegressor(alpha=0)"
    _record, __sklearn_tags__, _weights_are = record_glm, _tags, "precision"
    _penalty_on_mean = _gains_from_a_start = True
    _limits, _strength = limits_of, alpha_and_l1_ratio

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        l1_ratio: float = 0.0,
        fit_intercept: bool = True,
        solver: str = "auto",
        max_iter: int = 100,
        tol: float = 1e-6,
        warm_start: bool = False,
        verbose: int = 0,
        scaling: str | None = None,
        penalty_factor: Any = None,
        n_jobs: int | None = None,
        bounds: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        keep_arguments(locals())

    def _kind(self, fitted: bool = False) -> Family:
        return Binomial()
