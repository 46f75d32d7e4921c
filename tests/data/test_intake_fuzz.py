"""Odd arrays and tables give a finite fit, a ValueError or a TypeError."""

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from fastlin import LogisticRegression, Ridge
from tests.helpers import parameters
from tests.tables import LIBRARIES, each_library, scores

pytestmark = [
    pytest.mark.once,
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
]
seeded = settings(
    max_examples=120, derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
each_model = pytest.mark.parametrize("kind", [Ridge, LogisticRegression])
CELLS = [
    st.floats(),
    st.integers(-(2**63), 2**63 - 1),
    st.booleans(),
    st.text("aA 1,é", max_size=2),
    st.sampled_from(["gas", "oil", ""]),
    st.binary(max_size=1),
    st.dates(),
    st.decimals(-9, 9, places=1),
    st.lists(st.booleans(), max_size=1),
    st.none(),
]


def check(model, X, rows):
    try:
        model.fit(X, np.arange(rows) % 2)
    except ValueError, TypeError:
        return
    assert np.isfinite(parameters(model)).all()
    found = scores(model, X)
    assert found.shape == (rows,)
    assert np.isfinite(found).all()
    np.testing.assert_allclose(scores(model, X[:1]), found[:1], atol=1e-6)


@each_model
def test_odd_arrays(kind):
    dtypes = arrays.floating_dtypes() | arrays.scalar_dtypes() | arrays.unicode_string_dtypes()
    shapes = st.tuples(st.integers(0, 9), st.integers(0, 3)) | arrays.array_shapes(max_side=3)

    @seeded
    @given(arrays.arrays(dtypes, shapes), st.sampled_from([1, -1, 2]))
    def run(X, step):
        check(kind(), X[::step], len(X[::step]))

    run()


@each_model
@each_library
def test_odd_tables(kind, table):
    column = st.one_of([st.lists(cell | st.none(), min_size=10, max_size=10) for cell in CELLS])

    @seeded
    @given(st.dictionaries(st.sampled_from("abc"), column, min_size=1, max_size=2))
    def run(columns):
        source = pa.table(columns) if table is LIBRARIES["polars"] else columns
        check(kind(missing="mean"), table(source), 10)

    run()
