"""The three scalers, against their formulas."""

import statistics

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from fastlin import MaxAbsScaler, MeanNormalizer, StandardScaler
from tests.helpers import SCALERS, assert_close, centre_and_scale, problem

every_scaling = pytest.mark.parametrize("scaling", SCALERS)


@every_scaling
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("rows", [37, 50_001])
def test_formula_and_inverse(scaling, order, rows):
    X = problem(rows, 11)[0].copy(order)
    original, (centre, scale) = X.copy(), centre_and_scale(X, scaling)
    scaler = SCALERS[scaling]()
    scaled = scaler.fit_transform(X)
    assert_allclose(scaler.scale_, scale, rtol=1e-12)
    assert_close(scaled, (X - centre) / scale, 1e-12)
    assert_close(scaler.inverse_transform(scaled), X, 1e-14)
    assert_array_equal(X, original)


@every_scaling
def test_weighted_chunks_equal_repeated_rows(scaling):
    X, counts = problem()[0], np.arange(200) % 4
    X[0] = 1e12  # it weighs nothing
    chunked = SCALERS[scaling]()
    for rows in np.split(np.arange(200), [2, 4, 5, 90]):
        chunked.partial_fit(X[rows], sample_weight=counts[rows])
    centre, scale = centre_and_scale(X.repeat(counts, axis=0), scaling)
    for scaler in chunked, SCALERS[scaling]().fit(X + 5).fit(X, sample_weight=counts):
        assert_close(scaler.transform(X[1:]), (X[1:] - centre) / scale, 1e-12)
        assert scaler.n_samples_seen_ == counts.sum()


@every_scaling
@pytest.mark.parametrize("order", "CF")
def test_nan_passes_through(scaling, order):
    X = problem(101, 9)[0].copy(order)
    X[np.random.default_rng(0).uniform(size=X.shape) < 0.2] = X[0] = X[:, 8] = np.nan
    scaled = SCALERS[scaling]().fit_transform(X)
    assert_array_equal(np.isnan(scaled), np.isnan(X))
    for column, found in zip(X.T[:8], scaled.T, strict=False):
        centre, scale = centre_and_scale(column[~np.isnan(column)], scaling)
        assert_allclose(found, (column - centre) / scale, rtol=0, atol=1e-12)


@every_scaling
def test_constant_columns(scaling):
    X = np.tile([0, 0.1, -1.7e9], (1001, 1))
    scaler = SCALERS[scaling]().fit(X, sample_weight=np.linspace(0.1, 1, 1001))
    assert_allclose(scaler.transform(X)[0], [0, 1, -1] if scaling == "max" else 0, rtol=1e-15)
    assert_allclose(scaler.scale_, [1, 0.1, 1.7e9] if scaling == "max" else 1, rtol=1e-15)


@pytest.mark.parametrize("chunks", [1, 7])
def test_timestamps_keep_their_digits(chunks):
    times = 1.7e9 + 1.7 * np.random.default_rng(0).normal(size=3000)
    zscore, mean = StandardScaler(), MeanNormalizer()
    for chunk in np.array_split(times[:, None], chunks):
        zscore.partial_fit(chunk)
        mean.partial_fit(chunk)
    assert_allclose(zscore.var_, statistics.pvariance(times.tolist()), rtol=1e-12)
    assert_allclose([zscore.mean_, mean.mean_], statistics.mean(times.tolist()), rtol=3e-16)
    assert (mean.data_min_, mean.data_max_) == (times.min(), times.max())


@pytest.mark.once
def test_options_of_their_namesakes():
    X = problem()[0]
    assert_close(StandardScaler(with_mean=False).fit_transform(X), X / X.std(axis=0))
    assert_close(StandardScaler(with_std=False).fit_transform(X), X - X.mean(axis=0))
    clipped = MaxAbsScaler(clip=True).fit(X).transform(3 * X)
    assert_close(clipped, np.clip(3 * X / np.abs(X).max(axis=0), -1, 1))


@pytest.mark.once
@every_scaling
def test_names_and_set_output(scaling):
    frame = pd.DataFrame(problem(5, 2)[0], columns=["area", "year"], index=list("vwxyz"))
    scaler = SCALERS[scaling]().set_output(transform="pandas").fit(frame)
    centre, scale = centre_and_scale(frame.to_numpy(), scaling)
    assert scaler.get_feature_names_out().tolist() == ["area", "year"]
    expected = (frame - centre) / scale
    pd.testing.assert_frame_equal(scaler.transform(frame.assign(other=1)), expected)
    for method in scaler.transform, scaler.inverse_transform:
        with pytest.raises(ValueError, match="same order"):
            method(frame[["year", "area"]])
