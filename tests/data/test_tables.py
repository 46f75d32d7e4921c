"""Tables: columns by name, levels by value, and gaps."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fastlin import LogisticRegression, Ridge
from tests.helpers import assert_close, output_of, parameters, svd_least_squares
from tests.tables import LIBRARIES, NAMES, each_library, few_and_many, head, homes

COLUMNS, X, Y = homes()


def fitted(table, **options):
    return Ridge(**options).fit(table(COLUMNS), Y)


def expected(rows):
    return np.column_stack([rows, np.ones(len(rows))]) @ svd_least_squares(X, Y, 1)[0]


def starting_with(name, value, rows=None):
    return head(COLUMNS | {name: [value, *COLUMNS[name][1:]]}, rows)


@each_library
def test_coefficients_are_named_and_the_target_may_be(table):
    model = Ridge().fit(table(COLUMNS | {"price": Y}), "price")
    assert list(model.coef_names_) == NAMES
    assert_close(parameters(model), svd_least_squares(X, Y, 1))


@each_library
@few_and_many
def test_ordinal_is_one_number(table, rows):
    model = fitted(table, ordinal={"size": ["S", "M", "L"]})
    ranked = np.column_stack([X[:, :5], X[:, 5:] @ [2, 1, 0]])
    assert list(model.coef_names_) == [*NAMES[:5], "size"]
    assert_close(parameters(model), svd_least_squares(ranked, Y, 1))
    found = model.predict(table(head(COLUMNS, rows)))
    assert_close(found, ranked[:rows] @ model.coef_ + model.intercept_)
    with pytest.raises(ValueError, match=r"(?=.*size)(?=.*XL)"):
        model.predict(table(starting_with("size", "XL", rows)))


@each_library
def test_levels_share_a_penalty_factor(table):
    model = fitted(table, penalty_factor={"fuel": 9})
    assert_close(parameters(model), svd_least_squares(X, Y, np.array([1, 9, 9, 9, 1, 1, 1, 1])))


@each_library
@few_and_many
def test_columns_are_matched_by_name(table, rows):
    given = {"extra": [[1]] * rows} | dict(reversed(head(COLUMNS, rows).items()))
    for trained_on in LIBRARIES.values():
        assert_close(fitted(trained_on).predict(table(given)), expected(X[:rows]))
    del given["fuel"]
    with pytest.raises(ValueError, match=r"lacks.*'fuel'"):
        fitted(table).predict(table(given))


@few_and_many
def test_levels_are_matched_by_value(rows):
    given, order = head(COLUMNS, rows), ["oil", "unused", "gas", "coal"]
    codes = pa.array([order.index(level) for level in given["fuel"]])
    tables = [
        pd.DataFrame(given | {"fuel": pd.Categorical(given["fuel"], order)}),
        pl.DataFrame(given).cast({"fuel": pl.Enum(order), "size": pl.Categorical}),
        pa.table(given | {"fuel": pa.DictionaryArray.from_arrays(codes, order)}),
    ]
    for table in tables:
        assert_close(fitted(pd.DataFrame).predict(table), expected(X[:rows]))


@each_library
@few_and_many
def test_case_and_spaces_are_forgiven(table, rows):
    given = starting_with("fuel", f" {COLUMNS['fuel'][0].upper()} ", rows)
    assert_close(fitted(table).predict(table(given)), expected(X[:rows]))


@few_and_many
def test_a_spelling_near_two_levels_is_unseen(rows):
    model = Ridge().fit(pd.DataFrame({"unit": pd.Categorical(["mW", "MW"] * 75)}), Y)
    with pytest.raises(ValueError, match="'mw'"):
        model.predict(pd.DataFrame({"unit": ["mw"] * rows}))


@each_library
@few_and_many
@pytest.mark.parametrize("level", ["wood", None])
def test_unseen_level(table, rows, level):
    given, weights = table(starting_with("fuel", level, rows)), 1 + 4 * X[:, 1]
    model = Ridge().fit(table(COLUMNS), Y, weights)
    with pytest.raises(ValueError, match=rf"(?=.*fuel)(?=.*{level or 'missing'}).*unseen=.average"):
        model.predict(given)
    blended = X[:rows].copy()
    blended[0, 1:4] = np.average(X[:, 1:4], axis=0, weights=weights)
    found = model.set_params(unseen="average").predict(given)
    assert_close(found, blended @ model.coef_ + model.intercept_)


@each_library
@few_and_many
@pytest.mark.parametrize("gap", [None, np.nan])
def test_missing_number(table, rows, gap):
    training, new = table(starting_with("age", gap)), table(starting_with("age", gap, rows))
    for refused in lambda: Ridge().fit(training, Y), lambda: fitted(table).predict(new):
        with pytest.raises(ValueError, match=r"(?=.*age).*missing=.mean"):
            refused()
    filled = np.column_stack([X, np.arange(len(X)) == 0])
    filled[0, 0] = X[1:, 0].mean()
    model = Ridge(missing="mean").fit(training, Y)
    assert list(model.coef_names_) == [*NAMES, "age=<missing>"]
    assert_close(parameters(model), svd_least_squares(filled, Y, 1))
    assert_close(model.predict(new), filled[:rows] @ model.coef_ + model.intercept_)


@each_library
@few_and_many
@pytest.mark.parametrize("gap", [None, " "])
def test_missing_category_is_a_level(table, rows, gap):
    gappy = COLUMNS | {"fuel": [gap if level == "oil" else level for level in COLUMNS["fuel"]]}
    model = Ridge().fit(table(gappy), Y)
    assert model.coef_names_[3] == "fuel=<missing>"
    assert_close(model.predict(table(head(gappy, rows))), expected(X[:rows]))


@each_library
@pytest.mark.parametrize(("kind", "values"), [(Ridge, [1.0, 2.0]), (LogisticRegression, "ab")])
def test_missing_target_is_always_an_error(table, kind, values):
    given = table(COLUMNS | {"y": [*(values * 75)[1:], None]})
    with pytest.raises(ValueError, match=r"missing|NaN"):
        kind(missing="mean").fit(given, "y")


def test_fifty_thousand_levels_give_shrunken_means():
    codes = np.arange(150_000) % 50_000
    y = np.random.default_rng(0).normal(size=len(codes))
    model = Ridge().fit(pd.DataFrame({"shop": pd.Categorical(codes)}), y)
    assert_close(model.coef_, np.bincount(codes, y - y.mean()) / (3 + 1), 1e-7)


@pytest.mark.once
def test_no_table_library_is_required():
    code = """
        import sys
        sys.modules.update(pandas=None, polars=None, pyarrow=None)
        import fastlin
        print(fastlin.LinearRegression().fit([[0], [1], [2]], [1, 3, 5]).coef_[0])
    """
    assert_close(float(output_of(code)), 2)


@each_library
@few_and_many
def test_new_rows_may_lack_a_whole_column_of_numbers(table, rows):
    filled = np.column_stack([np.full(rows, X[:, 0].mean()), X[:rows, 1:]])
    given = table(head(COLUMNS, rows) | {"age": [None] * rows})
    assert_close(fitted(table, missing="mean").predict(given), expected(filled))


@each_library
def test_a_huge_number_beside_a_gap_is_an_error(table):
    with pytest.raises(ValueError, match="'age'"):
        Ridge(missing="mean").fit(table({"age": [1e160, None, *X[2:, 0].tolist()]}), Y)
