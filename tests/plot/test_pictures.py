"""Each picture draws the right numbers under the right names."""

import importlib
import pickle
import sys

import matplotlib
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib import pyplot
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, PolynomialFeatures

import fastlin
from fastlin import GDClassifier, GDRegressor, LinearRegression, LogisticRegression, plot

matplotlib.use("Agg")
pytestmark = pytest.mark.once

AWKWARD = [r"$\nothing{$", "_hidden"]
rng = np.random.default_rng(0)
X = rng.normal(size=(120, 2)) @ [[1, 8], [0, 6]] + [3, 20]
y = X @ [2, -0.5] + 4 + rng.normal(size=120)
two_classes = y + rng.normal(size=120) * 3 > 0
three_classes = np.array([*AWKWARD, "c"])[np.digitize(y, [-2, 2])]
frame = pd.DataFrame(X, columns=AWKWARD)


@pytest.fixture(autouse=True)
def every_figure_renders():
    yield
    try:
        for number in pyplot.get_fignums():
            pyplot.figure(number).canvas.draw()  # a name read as a formula fails here
    finally:
        pyplot.close("all")


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def labels(ax):
    return [ax.get_xlabel(), ax.get_ylabel()]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def contours(ax):
    """Each level, and the points on it."""
    for drawn in ax.collections:
        for level, path in zip(drawn.levels, drawn.get_paths(), strict=False):
            if not drawn.filled and len(path.vertices):
                yield level, path.vertices[path.codes != path.CLOSEPOLY]


def test_cost_curves_share_axes_and_differ_without_colour():
    models, ax = [GDRegressor(rate).fit(X, y) for rate in (0.1, 0.3)], pyplot.subplot()
    for model, label in zip(models, AWKWARD, strict=True):
        assert plot.cost_curve(model, label=label, ax=ax) is ax
        assert_array_equal(ax.lines[-1].get_ydata(), model.cost_history_)
    assert legend(ax) == AWKWARD
    assert len({line.get_linestyle() for line in ax.lines}) == 2


def test_learning_rates_names_each_rung():
    search = fastlin.search_learning_rate(GDRegressor(), X, y)
    ax = plot.learning_rates(search, steps=20)
    for line, costs in zip(ax.lines, search.cost_histories, strict=True):
        assert_array_equal(line.get_ydata(), costs[:21])
    assert f"{search.best_rate:g} (best)" in legend(ax)
    assert legend(ax)[-1].endswith("(diverged)")
    assert ax.get_ylim()[1] < 1.3 * search.cost_histories[0][0]
    assert len({(line.get_linestyle(), line.get_marker()) for line in ax.lines}) == len(ax.lines)


@pytest.mark.parametrize("kind", [GDRegressor, GDClassifier])
@pytest.mark.parametrize(("width", "intercept"), [(1, True), (2, False)])
@pytest.mark.parametrize("scaling", [None, "max", "mean", "zscore"])
def test_contours_and_path_are_the_textbooks(kind, width, intercept, scaling):
    x, weights = X[:, :width], np.arange(120) % 3 + 1
    target, rate = (y if kind is GDRegressor else two_classes), 0.001
    model = kind(rate, l2=5, scaling=scaling, fit_intercept=intercept, max_iter=8, tol=0)
    ax = plot.cost_contours(model.fit(x, target, weights), x, target, weights)

    x, target = np.repeat(x, weights, axis=0), np.repeat(target, weights)
    scale = {None: 1, "max": abs(x).max(0), "mean": np.ptp(x, axis=0), "zscore": x.std(0)}[scaling]
    Z = (x - x.mean(0) * (intercept and scaling in ("mean", "zscore"))) / scale
    Z, l2 = np.column_stack([Z, np.ones(len(Z))])[:, :2], np.array([5, 5 * (not intercept)])
    path = [np.zeros(2)]
    for _ in range(8):
        f = Z @ path[-1]
        error = (f if kind is GDRegressor else 1 / (1 + np.exp(-f))) - target
        path.append(path[-1] - rate * (Z.T @ error + l2 * path[-1]) / len(Z))
    assert_allclose(ax.lines[0].get_xydata(), path, atol=1e-12)

    drawn = list(contours(ax))
    assert len(drawn) > 5
    for level, points in drawn:
        f = points @ Z.T
        loss = (f - target) ** 2 / 2 if kind is GDRegressor else np.logaddexp(0, f) - f * target
        costs = (loss.sum(axis=1) + points**2 @ l2 / 2) / len(Z)
        assert_allclose(costs, level, atol=1e-3 * (drawn[-1][0] - drawn[0][0]))


def test_contours_follow_the_given_start_and_change_nothing():
    start = {"coef_init": [5, 1], "intercept_init": 2}
    model = GDRegressor(1.0, warm_start=True).fit(frame, y, **start)
    before, original = pickle.dumps(model), frame.copy()
    ax = plot.cost_contours(model, frame[AWKWARD[::-1]], y, steps=6, **start)
    assert labels(ax) == [f"Weight of {name} (scaled)" for name in AWKWARD]
    path = ax.lines[0].get_xydata()
    assert_allclose(path[0], [5, 1] * X.std(0))
    across = np.diff(path.sum(axis=1))
    assert len(across) == 6
    assert (across[1:] * across[:-1] < 0).all()  # a large rate zigzags
    assert pickle.dumps(model) == before
    assert frame.equals(original)
    with pytest.raises(ValueError, match="do not repeat"):
        plot.cost_contours(model, frame, y)


def test_contours_of_a_rare_class_centre_on_the_optimum():
    rare = np.arange(30_000) < 10
    x = np.random.default_rng(1).normal(size=(30_000, 2)) + rare[:, None]
    model = GDClassifier(class_weight="balanced").fit(x, rare)
    _, innermost = next(contours(plot.cost_contours(model, x, rare, steps=3)))
    middle = (innermost.min(axis=0) + innermost.max(axis=0)) / 2
    assert_allclose(middle, model.coef_[0] * x.std(axis=0), atol=0.02)


def test_contours_refuse_other_rows():
    with pytest.raises(ValueError, match="do not repeat"):
        plot.cost_contours(GDClassifier(0.5, l2=1).fit(X, two_classes), X[::-1], two_classes)


def test_automatic_descent_is_replayed():
    model = GDRegressor(scaling=None).fit(X[:, :1], y)
    path = plot.cost_contours(model, X[:, :1], y).lines[0].get_xydata()
    costs = ((X[:, :1] * path[:, 0] + path[:, 1] - y[:, None]) ** 2).mean(axis=0) / 2
    assert_allclose(costs, model.cost_history_)


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_name_the_axes(make):
    table = make({AWKWARD[0]: X[:, 0], AWKWARD[1]: y})
    model = LinearRegression().fit(table, AWKWARD[1])
    ax = plot.fitted_curve(model, table, AWKWARD[1])
    assert labels(ax) == AWKWARD
    assert_array_equal(ax.lines[0].get_xydata(), np.column_stack([X[:, 0], y]))
    x, curve = ax.lines[1].get_data()
    assert_allclose(curve, model.coef_[0] * x + model.intercept_)

    table = make(dict(zip(AWKWARD, X.T, strict=True)))
    ax = plot.decision_boundary(
        LogisticRegression().fit(table, three_classes), table, three_classes
    )
    assert labels(ax) == AWKWARD
    assert legend(ax) == [*AWKWARD, "c"]
    assert_array_equal(ax.lines[2].get_xydata(), X[three_classes == "c"])
    assert len({line.get_marker() for line in ax.lines}) == 3
    ax = plot.cost_contours(GDClassifier().fit(table, two_classes), table, two_classes)
    assert AWKWARD[1] in ax.get_ylabel()


def test_a_classifier_draws_its_probability():
    model = LogisticRegression().fit(X[:, 1:], two_classes)
    ax = plot.fitted_curve(model, sparse.csr_array(X[:, 1:]), two_classes)
    x, curve = ax.lines[1].get_data()
    assert_allclose(curve, model.predict_proba(x[:, None])[:, 1])
    assert labels(ax) == ["x0", "Probability that y is True"]


def test_residuals_take_categories_and_sample_many_rows():
    table = pd.DataFrame({"a": np.tile(X[:, 0], 50), "b": ["u", "v"] * 3000, "t": np.tile(y, 50)})
    model = LinearRegression().fit(table, "t")
    ax = plot.residuals(model, table, "t")
    predicted, errors = ax.lines[0].get_data()
    assert len(errors) == 2000
    assert np.abs((predicted + errors)[:, None] - y).min(axis=1).max() < 1e-9
    assert np.isin(predicted, model.predict(table)).all()
    assert legend(ax) == ["2,000 of 6,000 rows, with the extremes"]


@pytest.mark.parametrize("degree", [1, 2])
def test_the_boundary_is_where_the_classes_tie(degree):
    model = make_pipeline(PolynomialFeatures(degree), LogisticRegression()).fit(X, two_classes)
    ax = plot.decision_boundary(model, X, two_classes)
    points = np.vstack([points for _, points in contours(ax)])
    assert_allclose(model.predict_proba(points), 0.5, atol=1e-3)
    assert labels(ax) == ["x0", "x1"]


def test_coefficients_show_the_intervals_or_say_there_are_none():
    summary = LinearRegression().fit(frame, y).summary(frame, y, level=0.9)
    ax = plot.coefficients(summary)
    assert ticks(ax.yaxis) == AWKWARD
    assert "90%" in ax.get_xlabel()
    assert_array_equal(ax.lines[0].get_xdata(), summary.estimate[1:])
    ends = np.array(ax.collections[0].get_segments())[:, :, 0]
    assert_array_equal(ends.T, [summary.lower[1:], summary.upper[1:]])

    penalised = LogisticRegression().fit(X, three_classes).summary(X, three_classes)
    ax = plot.coefficients(penalised, terms=["x1"])
    assert "no interval" in ax.get_xlabel()
    assert ticks(ax.yaxis)[-1] == "c: x1"


@pytest.mark.parametrize(
    ("model", "target", "output"),
    [
        (fastlin.RidgeCV(), y, None),
        (fastlin.RidgeCV(alpha_per_target=True), np.column_stack([y, y**2]), 1),
        (fastlin.LassoCV(), y, None),
        (fastlin.ElasticNetCV(l1_ratio=[0.2, 0.9]), y, None),
        (fastlin.LogisticRegressionCV(), two_classes, None),
        (fastlin.LogisticRegressionCV(l1_ratios=[0.2, 0.9]), two_classes, None),
        (fastlin.LogisticRegressionCV(), three_classes, 2),
    ],
)
def test_the_path_passes_near_the_chosen_fit(model, target, output):
    ax = plot.regularisation_path(model.fit(frame, target), output=output)
    assert legend(ax)[:2] == AWKWARD
    *paths, chosen = ax.lines
    (place,) = np.flatnonzero(np.isclose(paths[0].get_xdata(), chosen.get_xdata()[0], atol=0))
    drawn = [path.get_ydata()[place] for path in paths]
    assert_allclose(drawn, np.atleast_2d(model.coef_)[output or 0], rtol=0.2)  # a mean over folds


def test_a_long_path_names_ten_of_a_pipelines_features():
    model = make_pipeline(PolynomialFeatures(4), fastlin.RidgeCV(scaling="zscore")).fit(frame, y)
    ax = plot.regularisation_path(model, scale=np.full(15, 2))
    assert len(legend(ax)) == 11
    path = model[-1].coef_path_
    named = np.sort(
        np.argsort(np.abs(path).max(axis=0) * model[0].transform(frame).std(axis=0))[5:]
    )
    assert legend(ax)[:10] == list(model[0].get_feature_names_out()[named])
    assert_allclose(ax.lines[0].get_ydata(), 2 * path[:, named[0]])
    assert len(ax.collections[0].get_segments()) == 5


def test_score_curves_are_means_over_the_splits():
    sizes, train, test = fastlin.learning_curve(LinearRegression(), X, y)
    ax = plot.learning_curve(sizes, train, test)
    assert_allclose(ax.lines[1].get_data(), [sizes, test.mean(axis=1)])
    assert legend(ax) == ["Training", "Held out"]
    ax = plot.validation_curve([100, 1], train[:2], test[:2], name=AWKWARD[0])
    assert_allclose(ax.lines[0].get_data(), [[1, 100], train[1::-1].mean(axis=1)])
    assert ax.get_xscale() == "log"
    ax = plot.validation_curve([None, *AWKWARD], train[:3], test[:3])
    assert ticks(ax.xaxis) == ["None", *AWKWARD]


def test_confusion_matrix_has_true_classes_in_rows():
    a, b = AWKWARD
    ax = plot.confusion_matrix(pl.Series("kind", [a, a, b]), [a, b, b])
    assert [text.get_text() for text in ax.texts] == ["1", "1", "0", "1"]
    assert ticks(ax.xaxis) == ticks(ax.yaxis) == AWKWARD
    assert labels(ax) == ["Predicted kind", "True kind"]
    ax = plot.confusion_matrix([a, a, b], [a, b, b], labels=[b, a], normalize="true")
    assert_array_equal(ax.images[0].get_array(), [[1, 0], [0.5, 0.5]])


def test_a_sample_keeps_outliers_and_rare_classes():
    many = np.random.default_rng(1).normal(size=(50_000, 2))
    rare = np.arange(50_000) % 10_000 == 7
    ax = plot.decision_boundary(LogisticRegression().fit(many, rare), many, rare)
    assert_array_equal(ax.lines[1].get_xydata(), many[rare])
    assert "2,000 of" in ax.get_legend().get_title().get_text()
    target = many[:, 0] - 500.0 * (np.arange(50_000) == 123)
    ax = plot.residuals(LinearRegression().fit(many, target), many, target)
    assert ax.lines[0].get_ydata().min() < -499


def test_terms_are_ranked_whatever_their_units():
    table = pd.DataFrame({"area": 1e4 * X[:, 0], "place": [f"p{k % 30}" for k in range(120)]})
    target = 10 * X[:, 0] + y
    summary = LinearRegression().fit(table, target).summary(table, target)
    ax = plot.coefficients(summary, scale="zscore")
    assert ticks(ax.yaxis)[0] == "area"
    assert_allclose(ax.lines[0].get_xdata()[0], summary.estimate[1] * table["area"].std(ddof=0))
    assert ticks(plot.coefficients(summary, terms=["place=p1", "area"]).yaxis)[1] == "area"
    assert "area" in legend(plot.regularisation_path(fastlin.LassoCV().fit(table, target)))


def test_scales_go_by_name():
    model = fastlin.RidgeCV().fit(frame, y)
    for scale in frame.std(ddof=0)[::-1], pl.DataFrame(frame).std(ddof=0), "zscore":
        drawn = plot.regularisation_path(model, scale=scale).lines[0].get_ydata()
        assert_allclose(drawn, model.coef_path_[:, 0] * X[:, 0].std())


def test_nested_pipelines_keep_the_names_of_columns_with_gaps():
    inner = make_pipeline(fastlin.StandardScaler(), fastlin.RidgeCV(missing="mean"))
    model = make_pipeline(inner).fit(frame.mask(np.eye(120, 2, -1, bool) & [True, False]), y)
    assert legend(plot.regularisation_path(model))[:3] == [*AWKWARD, f"{AWKWARD[0]}=<missing>"]


def test_numbered_columns_and_a_step_that_needs_positive_values():
    table = pd.DataFrame(np.exp(X / X.std(axis=0)), columns=[2, 1])
    ax = plot.residuals(LinearRegression().fit(table, y), table[[1, 2]], y)
    assert len(ax.lines[0].get_xdata()) == 120
    model = make_pipeline(FunctionTransformer(np.log), LogisticRegression()).fit(table, two_classes)
    assert labels(plot.decision_boundary(model, table, two_classes)) == ["2", "1"]


def test_a_failed_fold_leaves_the_curve_and_is_counted():
    scores = np.array([[1.0, np.nan, 3.0], [2.0, 4.0, 6.0]])
    ax = plot.validation_curve([0, 1], scores, scores)
    assert_array_equal(ax.lines[1].get_ydata(), [2, 4])
    assert legend(ax)[1] == "Held out\n(1 of 6 scores missing)"


def test_two_fits_on_one_axes_differ_and_keep_other_labels():
    ax = pyplot.subplot()
    for name, model in zip(AWKWARD, [LinearRegression(), fastlin.Ridge(100)], strict=True):
        plot.fitted_curve(model.fit(X[:, :1], y), X[:, :1], y, label=name, ax=ax)
    assert legend(ax)[1::2] == [f"{name}: Fit" for name in AWKWARD]
    assert ax.lines[1].get_linestyle() != ax.lines[3].get_linestyle()
    ax.axhline(0, label="mine")
    assert "mine" in legend(plot.residuals(model, X[:, :1], y, ax=ax))
    assert len(ax.legend().texts) > 2


def test_a_crowded_confusion_matrix_has_a_colour_bar_for_its_numbers():
    classes = np.arange(60_000) % 60
    ax = plot.confusion_matrix(classes, classes)
    assert not ax.texts
    assert ax.images[0].colorbar
    assert len(ticks(ax.xaxis)) == 20


def test_bad_input_says_what_to_do_and_leaves_no_figure():
    line, softmax = LinearRegression().fit(frame, y), GDClassifier(l2=1).fit(X, three_classes)
    text = pd.DataFrame({"kind": three_classes})
    tuned = fastlin.LogisticRegressionCV().fit(X, three_classes)
    sigmoid = LogisticRegression().fit(X[:, :1], two_classes)
    ranks = pd.DataFrame({"rank": np.arange(120) % 3})
    ranked = LinearRegression(ordinal={"rank": [0, 1, 2]}).fit(ranks, y)
    for error, message, function, *arguments in [
        (NotFittedError, "fit", plot.cost_curve, GDRegressor()),
        (NotFittedError, "fit", plot.residuals, LinearRegression(), X, y),
        (TypeError, "GDRegressor", plot.cost_curve, line),
        (TypeError, "search_learning_rate", plot.learning_rates, line),
        (TypeError, "summary", plot.coefficients, line),
        (TypeError, "LassoCV", plot.regularisation_path, line),
        (TypeError, "classifier", plot.decision_boundary, line, frame, y),
        (TypeError, "regressor", plot.residuals, softmax, X, three_classes),
        (ValueError, "output=", plot.regularisation_path, tuned),
        (ValueError, "needs 1 feature", plot.fitted_curve, line, frame, y),
        (ValueError, "needs numbers", plot.fitted_curve, LinearRegression().fit(text, y), text, y),
        (ValueError, "lacks the columns", plot.residuals, line, text, y),
        (ValueError, "no column 'price'", plot.residuals, line, frame, "price"),
        (ValueError, "a row for each y", plot.residuals, line, frame, y[1:]),
        (ValueError, "another order", plot.residuals, line, frame, pd.Series(y)[::-1]),
        (ValueError, "6 coefficients", plot.cost_contours, softmax, X, three_classes),
        (ValueError, "the classes are", plot.decision_boundary, softmax, X, two_classes),
        (ValueError, "the classes are", plot.fitted_curve, sigmoid, X[:, :1], three_classes),
        (ValueError, "even steps", plot.fitted_curve, ranked, ranks, y),
        (TypeError, "does not find them", plot.learning_curve, line, X, y),
        (ValueError, "Pass 2 rows", plot.learning_curve, [1, 2], X, X),
    ]:
        with pytest.raises(error, match=message):
            function(*arguments)
    assert not pyplot.get_fignums()


def test_missing_matplotlib_names_the_cure(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.delitem(sys.modules, "fastlin.plot")
    with pytest.raises(ImportError, match="pip install matplotlib"):
        importlib.import_module("fastlin.plot")


def test_no_legend_covers_the_data():
    descent = GDRegressor().fit(X[:, :1], y)
    for ax in (
        plot.cost_curve(descent, label="descent"),
        plot.cost_contours(descent, X[:, :1], y),
        plot.fitted_curve(descent, X[:, :1], y),
        plot.residuals(descent, X[:, :1], y),
        plot.learning_curve(*fastlin.learning_curve(LinearRegression(), X, y)),
    ):
        ax.figure.canvas.draw()
        box = ax.get_legend().get_window_extent()
        assert not box.overlaps(ax.bbox)
        assert not box.overlaps(ax.xaxis.label.get_window_extent())
        assert all(ax.figure.bbox.contains(*corner) for corner in box.corners())
