"""The rows of the race: each job's data, entrants, score, and the ratio to reach."""

import numpy as np

import fastlin
from benchmarks import data, families, selection, tables, work
from benchmarks.contests import agreement, bare_least_squares, least_squares, logistic, predictions


def against_numpy(X, job, *arguments):
    styles = job(X, *arguments)
    return agreement(X, styles["fastlin"], {"NumPy": styles["numpy"]})


def on(rows, columns, contest, *arguments, **layout):
    """Builds a contest on made-up data, with its rows multiplied by a size."""

    def build(size):
        return contest(data.features(int(rows * size), columns, **layout), *arguments)

    return build


def on_text(rows, words, contest):
    return lambda size: contest(data.tf_idf(int(rows * size), words, 80))


def l1_on_topics(count, share):
    return lambda X: selection.sparse_logistic(X, y=data.topics(X, count, share), C=4.0)


def probe(rows, columns, count):
    def build(size):
        X, y = data.embeddings(int(rows * size), columns, count)
        return logistic(X, count, y=y, C=30.0)

    return build


JOBS = {
    "descent, logistic, in cache": (on(20_000, 20, against_numpy, work.descent, True, 60), 3),
    "cost, logistic, in cache": (on(20_000, 20, against_numpy, work.cost, True), 3),
    "cost, logistic": (on(2_000_000, 20, against_numpy, work.cost, True), 3),
    "descent, linear": (on(200_000, 30, against_numpy, work.descent, False, 200), 50),
    "descent, logistic": (on(200_000, 20, against_numpy, work.descent, True, 100), 4),
    "descent, tiny linear": (on(100, 3, against_numpy, work.descent, False, 5000), 15),
    "descent, tiny logistic": (on(100, 3, against_numpy, work.descent, True, 5000), 15),
    **{
        f"scaler, {name}": (on(1_000_000, 30, against_numpy, work.scaling, name), 4)
        for name in work.SCALERS
    },
    "least squares, tall": (on(1_000_000, 25, least_squares, 0.0), 2.5),
    "least squares, float32, F": (
        on(2_000_000, 12, least_squares, 0.0, dtype=np.float32, order="F"),
        2.5,
    ),
    "ridge, 120 columns": (on(250_000, 120, least_squares, 1.0), 1.5),
    "ridge, 1,000 columns": (on(25_000, 1_000, least_squares, 1.0), 1.5),
    "ridge, small": (on(500, 10, least_squares, 1.0), 5),
    "ridge, nearly square": (on(3_500, 4_000, least_squares, 1.0), 2),
    "ridge, text": (on_text(100_000, 150_000, lambda X: least_squares(X, 1.0)), 3),
    "ridge, ratings": (
        lambda size: least_squares(data.ratings(int(100_000 * size), 700, 9_000), 1.0),
        3,
    ),
    "least squares, tiny": (on(100, 4, bare_least_squares), 1),
    "logistic, tall": (on(1_000_000, 30, logistic), 10),
    "logistic, raw units, F": (on(400_000, 50, logistic, raw=True, order="F"), 10),
    "logistic, wide float32": (on(50_000, 700, logistic, dtype=np.float32), 3),
    "logistic, small": (on(600, 30, logistic), 4),
    "multinomial": (on(120_000, 50, logistic, 8), 4),
    "100 classes, embeddings": (probe(25_000, 512, 100), 3),
    "300 classes, embeddings": (probe(12_000, 768, 300), 3),
    "1,000 classes, embeddings": (probe(20_000, 50, 1_000), 3),
    "20 classes, text": (
        on_text(15_000, 70_000, lambda X: logistic(X, 20, y=data.topics(X, 20, 0.1), C=10.0)),
        4,
    ),
    "L1 logistic, tall": (on(250_000, 80, selection.sparse_logistic, 0.02), 5),
    "L1 logistic, text": (on_text(40_000, 50_000, l1_on_topics(2, 0.3)), 2),
    "L1, 20 classes, text": (on_text(15_000, 30_000, l1_on_topics(20, 0.1)), 2),
    "tuned L1 logistic, wide": (on(250, 750, selection.tuned_l1, True, 50), 2),
    "tuned L1 logistic, tall": (on(30_000, 150, selection.tuned_l1, True, 50), 3),
    "Poisson, table with exposure": (families.claims, 10),
    "Poisson, text": (on_text(40_000, 20_000, lambda X: families.tweedie(X, 1)), 2),
    "Poisson, tuned L1": (on(20_000, 100, families.tuned_poisson), 2),
    "Tweedie": (on(500_000, 40, families.tweedie, 1.5), 6),
    "Tweedie, L1": (on(200_000, 80, families.tweedie, 1.5, 1.0), 2),
    "gamma": (on(300_000, 30, families.tweedie, 2), 2),
    "negative binomial": (on(200_000, 20, families.negative_binomial), 2),
    "binomial shares": (on(300_000, 30, families.shares), 2),
    "Huber": (on(300_000, 25, families.huber), 10),
    "quantile": (on(200_000, 15, families.quantile), 5),
    "ridge classifier": (on(200_000, 100, families.ridge_classifier), 2),
    "predict_proba, one row": (on(5_000, 30, predictions, 1), 10),
    "predict_proba, many": (on(1_000_000, 30, predictions), 2.5),
    "table, logistic": (tables.flights, 8),
    "table, one row": (tables.one_row, 30),
    "sparse text, logistic": (
        lambda size: logistic(data.documents(int(70_000 * size), 40_000, 50)),
        3,
    ),
    "summary, least squares": (on(1_000_000, 30, tables.coefficient_table, False), 10),
    "summary, logistic": (on(1_000_000, 30, tables.coefficient_table, True), 10),
    "summaries of groups": (lambda size: tables.by_group(int(5_000 * size), False), 3),
    "summaries of groups, frames": (lambda size: tables.by_group(int(1_000 * size), True), 3),
    "lasso, tall": (on(200_000, 100, selection.lasso, 0.02), 3),
    "lasso, wide": (on(1_000, 20_000, selection.lasso, 0.05, order="F"), 2),
    "lasso, wide, weak": (on(1_000, 20_000, selection.lasso, 0.02, 1.0, 25, order="F"), 2),
    "LassoCV, tall": (on(5_000, 100, selection.lasso_cv), 3),
    "LassoCV, small": (on(500, 20, selection.lasso_cv), 3),
    "LassoCV, wide": (on(400, 10_000, selection.tuned_l1, False, 100, order="F"), 2.5),
    "RidgeCV, 1,500 targets": (on(4_000, 600, selection.ridge_cv_by_target, 1_500), 2),
    "RidgeCV, leave-one-out": (on(150_000, 60, selection.ridge_cv), 20),
    "cross_validate, 10 folds": (on(300_000, 40, selection.validation, 10), 10),
    "cross_validate, bootstrap": (
        on(50_000, 40, selection.validation, fastlin.Bootstrap(random_state=0)),
        10,
    ),
    "LogisticRegressionCV": (on(80_000, 50, selection.logistic_cv), 8),
    "precision, recall and F1": (on(1_000_000, 2, selection.f_scores), 20),
}
