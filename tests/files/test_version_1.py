"""Files that the first release wrote. They must open, whole, for ever: never regenerate them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator

import fastlin

FOLDER = Path(__file__).parent / "version_1"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
ROWS = pd.DataFrame(EXPECTED["rows"])
NAMES = sorted(EXPECTED["outputs"])


@pytest.mark.once
def test_every_estimator_of_that_release_has_a_file():
    public = [getattr(fastlin, name) for name in fastlin.__all__]
    estimators = [
        kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)
    ]
    assert {kind.__name__ for kind in estimators} > set(NAMES)
    assert len(NAMES) == 14


@pytest.mark.parametrize("name", NAMES)
def test_a_file_gives_what_its_model_gave(name):
    model = fastlin.load(FOLDER / f"{name}.json")
    method = next(m for m in ("predict_proba", "predict", "transform") if hasattr(model, m))
    assert type(model).__name__ == name
    output = np.nan_to_num(getattr(model, method)(ROWS))
    np.testing.assert_allclose(output, EXPECTED["outputs"][name], rtol=1e-12, atol=1e-14)
    if name in EXPECTED["costs"]:
        target = "kind" if hasattr(model, "classes_") else "price"
        assert model.cost(ROWS, target) == pytest.approx(EXPECTED["costs"][name], rel=1e-12)


def test_a_stream_goes_on_from_its_file():
    model = fastlin.load(FOLDER / "Ridge.json").partial_fit(ROWS, "price")
    np.testing.assert_allclose(model.coef_, EXPECTED["continued"], rtol=1e-9)


@pytest.mark.once
def test_a_tuned_logistic_model_gains_its_alphas():
    model = fastlin.load(FOLDER / "LogisticRegressionCV.json")
    np.testing.assert_allclose(model.alphas_ * model.Cs_, 1)
    np.testing.assert_allclose(model.alpha_ * model.C_, 1)
