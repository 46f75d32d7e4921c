"""Linear and logistic regression: right on raw data by default, and fast on a CPU."""

from importlib import import_module
from types import ModuleType

from fastlin import metrics
from fastlin.engine import Backend, backend
from fastlin.estimators.curves import learning_curve, validation_curve
from fastlin.estimators.descent import GDClassifier, GDRegressor
from fastlin.estimators.glm import (
    BinomialRegressor,
    GammaRegressor,
    NegativeBinomialRegressor,
    PoissonRegressor,
    TweedieRegressor,
)
from fastlin.estimators.lasso import ElasticNet, Lasso
from fastlin.estimators.lasso_cv import ElasticNetCV, LassoCV
from fastlin.estimators.learning_rate import LearningRateSearch, search_learning_rate
from fastlin.estimators.linear import LinearRegression, Ridge
from fastlin.estimators.logistic import LogisticRegression
from fastlin.estimators.logistic_cv import LogisticRegressionCV
from fastlin.estimators.penalty_search import PenaltySearch
from fastlin.estimators.ridge_classifier import RidgeClassifier, RidgeClassifierCV
from fastlin.estimators.ridge_cv import RidgeCV
from fastlin.estimators.robust import HuberRegressor, QuantileRegressor
from fastlin.estimators.scalers import MaxAbsScaler, MeanNormalizer, StandardScaler
from fastlin.estimators.validation import cross_val_predict, cross_val_score, cross_validate
from fastlin.files import load, save
from fastlin.inference.table import Summary
from fastlin.selection.splitters import Bootstrap, HoldOut

__version__ = "0.1.0"

__all__ = [
    "Backend",
    "BinomialRegressor",
    "Bootstrap",
    "ElasticNet",
    "ElasticNetCV",
    "GDClassifier",
    "GDRegressor",
    "GammaRegressor",
    "HoldOut",
    "HuberRegressor",
    "Lasso",
    "LassoCV",
    "LearningRateSearch",
    "LinearRegression",
    "LogisticRegression",
    "LogisticRegressionCV",
    "MaxAbsScaler",
    "MeanNormalizer",
    "NegativeBinomialRegressor",
    "PenaltySearch",
    "PoissonRegressor",
    "QuantileRegressor",
    "Ridge",
    "RidgeCV",
    "RidgeClassifier",
    "RidgeClassifierCV",
    "StandardScaler",
    "Summary",
    "TweedieRegressor",
    "backend",
    "cross_val_predict",
    "cross_val_score",
    "cross_validate",
    "learning_curve",
    "load",
    "metrics",
    "save",
    "search_learning_rate",
    "validation_curve",
]


def __getattr__(name: str) -> ModuleType:
    """`plot` needs matplotlib, so it is imported only when it is used."""
    if name != "plot":
        raise AttributeError(f"module 'fastlin' has no attribute {name!r}")
    return import_module("fastlin.plot")
