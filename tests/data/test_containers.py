"""Every container gives what plain lists would, or an error that names the cause."""

import tracemalloc
from decimal import Decimal

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.compose import ColumnTransformer

import fastlin
from fastlin import LinearRegression, LogisticRegression, Ridge, StandardScaler, metrics
from tests.helpers import assert_close, parameters, problem
from tests.tables import homes

pytestmark = pytest.mark.once

TEXT = {
    "arrow": pa.array,
    "arrow chunks": lambda v: pa.chunked_array([v[:7], v[7:]], pa.string()),
    "arrow dictionary": lambda v: pa.array(v).dictionary_encode(),
    "arrow dictionaries": lambda v: pa.chunked_array(
        [pa.array(part).dictionary_encode() for part in (v[:7], v[7:])]
    ),
    "arrow view": lambda v: pa.array(v, pa.string_view()),
    "arrow runs": lambda v: pc.run_end_encode(pa.array(v)),
    "arrow from polars": lambda v: pa.chunked_array(pl.Series(v, dtype=pl.Categorical)),
    "arrow from an enum": lambda v: pa.chunked_array(pl.Series(v, dtype=pl.Enum(["no", "yes"]))),
    "polars": pl.Series,
    "polars categorical": lambda v: pl.Series(v, dtype=pl.Categorical),
    "pandas categorical": lambda v: pd.Series(v, dtype="category"),
    "pandas arrow dictionary": lambda v: pd.Series(
        pd.arrays.ArrowExtensionArray(pa.array(v).dictionary_encode())
    ),
    "pandas sparse": lambda v: pd.Series(pd.arrays.SparseArray(np.array(v, object))),
}
NUMBERS = {
    "polars Int128": lambda v: pl.Series(v, dtype=pl.Int128),
    "polars objects": lambda v: pl.Series(v, dtype=pl.Object),
    "polars decimals": lambda v: pl.Series(v).cast(pl.Decimal(10, 1)),
    "arrow halves": lambda v: pa.array(v, pa.float32()).cast(pa.float16()),
    "arrow runs": lambda v: pc.run_end_encode(pa.array(v)),
    "pandas decimals": lambda v: pd.Series([x if x is None else Decimal(x) for x in v]),
    "pandas objects": lambda v: pd.Series(v, dtype=object),
    "pandas nullable": lambda v: pd.Series(v, dtype="Int64"),
    "pandas sparse": lambda v: pd.Series(v, dtype=float).astype(pd.SparseDtype(float, 0)),
    "pandas sparse gaps": lambda v: pd.Series(v, dtype=float).astype("Sparse[float]"),
}


def table_of(**columns):
    library = type(next(iter(columns.values()))).__module__.partition(".")[0]
    return {"pyarrow": pa.table, "polars": pl.DataFrame, "pandas": pd.DataFrame}[library](columns)


def words(y):
    return np.array(["no", "yes"])[y].tolist()


@pytest.mark.parametrize("form", TEXT)
def test_labels(form):
    X, y = problem(classes=2)
    model = LogisticRegression().fit(X, TEXT[form](words(y)))
    assert_close(parameters(model), parameters(LogisticRegression().fit(X, y)))
    assert metrics.recall_score(TEXT[form](words(y)), words(y)) == 1

    gappy = TEXT[form]([*words(y)[:9], None, *words(y)[10:]])
    for rows, labels in (X, gappy), (da.from_array(X, chunks=50), gappy):
        with pytest.raises(ValueError, match="no label at row 9"):
            LogisticRegression().fit(rows, labels)
    with pytest.raises(ValueError, match="no label at row 9"):
        LogisticRegression().fit(table_of(y=gappy, x=X[:, 0]), "y")
    with pytest.raises(ValueError, match="no label at row 9"):
        metrics.accuracy_score(table_of(y=gappy), words(y))


@pytest.mark.parametrize("form", TEXT)
def test_categories(form):
    X, y = problem(classes=2)
    values = [*words(y)[:9], None, *words(y)[10:]]
    table, plain = table_of(k=TEXT[form](values)), pd.DataFrame({"k": values})
    model, expected = (Ridge().fit(one, X[:, 0]) for one in (table, plain))
    assert_close(model.predict(table), expected.predict(plain))
    assert_close(expected.predict(table[:3]), expected.predict(plain[:3]))
    scores = (
        fastlin.cross_validate(Ridge(), one, X[:, 0], return_estimator=True)["test_score"]
        for one in (table, plain)
    )
    assert_close(*scores)


@pytest.mark.parametrize("form", NUMBERS)
def test_numbers_after_many_gaps(form):
    y, values = problem()[1], [None] * 120 + [k % 7 for k in range(80)]
    expected = Ridge(missing="mean").fit(np.array(values, float)[:, None], y)
    table = table_of(k=NUMBERS[form](values))
    model = Ridge(missing="mean").fit(table, y)
    assert_close(parameters(model), parameters(expected))
    assert_close(model.predict(table), expected.predict(np.array(values, float)[:, None]))
    X = problem(80)[0]
    as_target = Ridge().fit(X, NUMBERS[form](values[120:]))
    assert_close(parameters(as_target), parameters(Ridge().fit(X, values[120:])))


@pytest.mark.parametrize("masked", ["y", "sample_weight"])
@pytest.mark.parametrize("lazy", [False, True])
def test_a_mask_is_not_lost_on_dask(masked, lazy):
    X, y = problem()
    given = {"y": y, "sample_weight": np.ones(200)}
    given[masked] = np.ma.masked_array(given[masked], np.arange(200) == 70)
    given[masked] = da.from_array(given[masked], chunks=50) if lazy else given[masked]
    with pytest.raises(ValueError, match=f"{masked} has a masked value in row 70"):
        Ridge().fit(da.from_array(X, chunks=50), **given)


def test_a_dask_array_may_have_any_name():
    X, y = problem()
    model = Ridge().fit(da.from_array(X, chunks=(50, 4), name="barrier-reef"), y)
    assert_close(parameters(model), parameters(Ridge().fit(X, y)))


def test_a_record_batch_is_matched_by_name():
    columns, _, y = homes()
    model = Ridge().fit(pa.record_batch(columns | {"y": y}), "y")
    backwards = pa.record_batch(dict(reversed(columns.items())))
    assert_close(model.predict(backwards), Ridge().fit(pa.table(columns), y).predict(backwards))
    assert list(model.feature_names_in_) == list(columns)


def test_an_unknown_table_is_not_read_by_position():
    class Sheet:
        columns = ("b", "a")

        def __array__(self, dtype=None, copy=None):
            return np.ones((3, 2))

    frame = pl.DataFrame(problem(20, 2)[0], ["a", "b"])
    model = Ridge().fit(frame, problem(20)[1])
    for X in Sheet(), frame.lazy(), frame.to_arrow().to_reader():
        with pytest.raises(TypeError, match="Collect a lazy frame"):
            model.predict(X)


@pytest.mark.parametrize("name", [None, "id"])
def test_a_saved_index_is_no_feature(name):
    columns, _, y = homes()
    frame = pd.DataFrame(columns).assign(y=y).sort_values("y").rename_axis(name)
    table = pa.Table.from_pandas(frame)
    assert_close(parameters(Ridge().fit(table, "y")), parameters(Ridge().fit(frame, "y")))
    scores = (
        fastlin.cross_validate(Ridge(), one, "y", return_estimator=True)["test_score"]
        for one in (table, frame)
    )
    assert_close(*scores)
    as_arrow = {key: pa.Table.from_pandas(frame[[key]]) for key in ("age", "y")}
    model = Ridge().fit(as_arrow["age"], as_arrow["y"])
    assert_close(model.coef_, Ridge().fit(frame[["age"]], frame["y"]).coef_)
    with pytest.raises(ValueError, match="has 1 features"):
        Ridge().fit(*problem(columns=2)).predict(as_arrow["age"])
    if not name:
        with pytest.raises(ValueError, match="saved row index"):
            Ridge().fit(pl.from_arrow(table), "y")


def test_sparse_columns_stay_sparse():
    rng = np.random.default_rng(0)
    table = pd.get_dummies(rng.integers(500, size=20_000), prefix="c", sparse=True)
    table = pd.concat([table, pd.Series(rng.normal(size=20_000), name="size")], axis=1)
    y, matrix = rng.normal(size=20_000), sparse.csr_array(table.to_numpy(float))
    expected = Ridge().fit(matrix, y)
    expected.predict(matrix)
    tracemalloc.start()
    try:
        model = Ridge().fit(table, y)
        found = model.predict(table[table.columns[::-1]])
        assert tracemalloc.get_traced_memory()[1] < 8 * table.size / 2
    finally:
        tracemalloc.stop()
    assert_close(found, expected.predict(matrix))
    assert list(model.coef_names_) == list(table.columns)
    mixed = table[:300].assign(kind=["a", "b", "c"] * 100)
    dense = mixed.astype(dict.fromkeys(table.columns, "float64"))
    assert_close(Ridge().fit(mixed, y[:300]).coef_, Ridge().fit(dense, y[:300]).coef_)


def test_integer_column_names():
    X, y = problem()
    frame = pd.DataFrame(X)
    scaled = ColumnTransformer([("s", StandardScaler(), [1, 3])]).set_output(transform="pandas")
    assert_close(scaled.fit_transform(frame), StandardScaler().fit_transform(X[:, [1, 3]]))
    model = Ridge().fit(frame[[3, 1]], y)
    assert not hasattr(model, "feature_names_in_")
    for table in frame, frame[[1, 3]]:
        assert_close(model.predict(table), X[:, [3, 1]] @ model.coef_ + model.intercept_)


def test_scalers_keep_dask_input_lazy_and_in_order():
    frame = pd.DataFrame(problem(20, 2)[0], 100 + np.arange(20), ["a", "b"])
    scaler, lazy = StandardScaler().set_output(transform="pandas"), dd.from_pandas(frame, 2)
    for found in scaler.fit_transform(lazy), scaler.transform(lazy):
        pd.testing.assert_frame_equal(found.compute(), scaler.transform(frame))
    with pytest.raises(ValueError, match="same order"):
        scaler.transform(lazy[["b", "a"]])


def test_duplicated_entries_are_clipped_as_their_sum():
    X = sparse.csr_array(([1.0, 1.0], [0, 0], [0, 2, 2]), shape=(2, 1))
    assert fastlin.MaxAbsScaler(clip=True).fit(X).transform(X * 5).toarray().max() == 1


@pytest.mark.parametrize("levels", [[0, 0.5, 1], [0.2, 0.8], np.arange(11) / 10], ids=len)
def test_shares_are_no_classes(levels):
    X, y = problem()[0], np.resize(levels, 200)
    for rows in X, da.from_array(X, chunks=50):
        with pytest.raises(ValueError, match="shares from 0 to 1"):
            LogisticRegression().fit(rows, y)
    declared = pd.Series(y, dtype="category")
    model = LogisticRegression().fit(X, declared)
    assert_array_equal(model.classes_, levels)
    assert model.score(X, declared) == np.mean(model.predict(X) == y)
    assert len(LogisticRegression().fit(X, y + 1).classes_) == len(levels)


RESTATEMENTS = {
    "itself": lambda price: price,
    "logarithm": np.log,
    "shifted logarithm": lambda price: np.log(price + 0.3),
    "inverse": lambda price: 1 / price,
    "rank": lambda price: price.rank(),
    "rounded": lambda price: price.round(1),
    "other units": lambda price: (price / 1000).astype("float32"),
    "threshold": lambda price: price > price.median(),
    "ranges": lambda price: pd.qcut(price, 3, labels=["mid", "low", "high"]),
}


def prices(order):
    X = pd.DataFrame(problem()[0], columns=["a", "b", "c", "price"])
    X = X.assign(price=np.exp(X["price"]))
    return X.sort_values(order, ignore_index=True)


@pytest.mark.parametrize("order", ["a", "price"])
@pytest.mark.parametrize("how", RESTATEMENTS)
def test_a_target_left_in_x_is_refused(how, order):
    X = prices(order)
    y = RESTATEMENTS[how](X["price"])
    model = LogisticRegression() if how in ("threshold", "ranges") else LinearRegression()
    lazy = dd.from_pandas(X.assign(y=y), 1)
    for pair in (
        (X, y),
        (X, y.to_frame()),
        (pl.from_pandas(X), pl.from_pandas(y)),
        (lazy[list(X)], lazy["y"].rename("price")),
    ):
        with pytest.raises(ValueError, match="still has the column 'price'"):
            model.fit(*pair)


def test_a_recoded_category_is_refused():
    X = pd.DataFrame(homes()[0])
    with pytest.raises(ValueError, match="still has the column 'fuel'"):
        LogisticRegression().fit(X, X["fuel"] == "gas")


@pytest.mark.parametrize("order", ["a", "price"])
@pytest.mark.parametrize("change", [lambda y: y, np.log], ids=["plain", "logarithm"])
def test_an_earlier_value_of_the_target_is_a_fair_feature(change, order):
    X = prices(order)
    y = change(X["price"].shift(-1))
    for rows in X[:-1], X[:-1].sample(frac=0.5, random_state=0):
        own = y[rows.index]
        assert_close(Ridge().fit(rows, own).coef_, Ridge().fit(rows, own.to_numpy()).coef_)


@pytest.mark.parametrize("table", [pd.DataFrame, pl.DataFrame])
def test_default_column_labels_are_no_names(table):
    X = problem()[0]
    assert_close(LinearRegression().fit(table(X), table(2 * X[:, :1])).coef_, [[2, 0, 0, 0]])
