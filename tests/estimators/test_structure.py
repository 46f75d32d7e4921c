"""Public estimators stay close to their base class."""

import pytest
from sklearn.base import BaseEstimator

import fastlin
from fastlin.estimators.base import LinearModel
from fastlin.estimators.scalers import Scaler

PUBLIC = [getattr(fastlin, name) for name in fastlin.__all__]
ESTIMATORS = [kind for kind in PUBLIC if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
ESTIMATORS.remove(fastlin.PenaltySearch)  # it holds a model


@pytest.mark.once
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_at_most_one_class_stands_between_an_estimator_and_the_base(kind):
    *between, base = (one for one in kind.__mro__[1:] if one.__module__.startswith("fastlin"))
    assert base is (Scaler if hasattr(kind, "transform") else LinearModel)
    assert len(between) <= 1
