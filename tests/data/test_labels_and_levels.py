"""Labels and levels that are easy to misread."""

import numpy as np
import pandas as pd
import pytest

from fastlin import LinearRegression, LogisticRegression, Ridge
from tests.helpers import assert_close, problem
from tests.tables import each_library, few_and_many, homes

pytestmark = pytest.mark.once


@pytest.mark.parametrize("blank", ["", " "])
@pytest.mark.parametrize("store", [list, np.array, pd.Series])
def test_a_blank_class_is_an_error(store, blank):
    with pytest.raises(ValueError, match="no label at row 20"):
        LogisticRegression().fit(problem(21)[0], store(["yes", "no"] * 10 + [blank]))


@each_library
def test_amounts_with_a_unit_are_refused(table):
    with pytest.raises(ValueError, match=r"weight.*kg"):
        Ridge().fit(table({"weight": [f"{60 + k} kg" for k in range(40)]}), problem(40)[1])


@few_and_many
def test_integer_column_labels_are_matched(rows):
    X, y = problem(columns=2)
    frame = pd.DataFrame(X, columns=[2019, 2020])
    found = Ridge().fit(frame, y).predict(frame[[2020, 2019]][:rows])
    assert_close(found, Ridge().fit(X, y).predict(X[:rows]))


@few_and_many
def test_a_text_level_matches_the_same_number(rows):
    frame = pd.DataFrame({"grade": pd.Categorical(["1", "2", "other", "2"] * 10)})
    model = Ridge().fit(frame, problem(40)[1])
    numbers = pd.DataFrame({"grade": [1.0, 2.0] * (rows // 2)})
    assert_close(model.predict(numbers), np.tile(model.predict(frame)[:2], rows // 2))


def test_r_squared_is_centred_when_levels_stand_in_for_the_intercept():
    columns, _, y = homes()
    frame = pd.DataFrame(columns)
    model = LinearRegression(fit_intercept=False).fit(frame, y)
    expected = 1 - np.mean((y - model.predict(frame)) ** 2) / y.var()
    assert_close(model.summary(frame, y).r_squared, expected)
