"""Linear and logistic regression: right on raw data by default, and fast on a CPU."""

from fastlin.engine import Backend, backend
from fastlin.estimators.descent import GDClassifier, GDRegressor
from fastlin.estimators.linear import LinearRegression, Ridge
from fastlin.estimators.logistic import LogisticRegression
from fastlin.estimators.scalers import MaxAbsScaler, MeanNormalizer, StandardScaler
from fastlin.selection.learning_rate import LearningRateSearch, search_learning_rate
from fastlin.storage import load, save
from fastlin.summary.table import Summary

__version__ = "0.1.0"

__all__ = [
    "Backend",
    "GDClassifier",
    "GDRegressor",
    "LearningRateSearch",
    "LinearRegression",
    "LogisticRegression",
    "MaxAbsScaler",
    "MeanNormalizer",
    "Ridge",
    "StandardScaler",
    "Summary",
    "backend",
    "load",
    "save",
    "search_learning_rate",
]
