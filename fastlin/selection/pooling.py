"""Scores of rows that are spread over partitions, from sums that merge."""

import operator
from functools import partial

import numpy as np

from fastlin import metrics
from fastlin.arrays import Array, Floats
from fastlin.data.block import Block
from fastlin.data.design import Design
from fastlin.data.intake.labels import as_indices, likeliest
from fastlin.selection.scoring import Score
from fastlin.solvers.problem import Line

BY_SQUARES = metrics.r2_score, metrics.root_mean_squared_error


def pooled_scores(
    design: Design, lines: list[Line], score: Score, classes: Array | None, fitted: Array | None
) -> Floats:
    """Each line's score on the rows that have weight, in one pass. Ranks alone need every row's."""
    count = 0 if classes is None else len(classes)
    outputs = count if fitted is None else len(fitted)

    def sums(truth: Array, predictions: Floats, weights: Floats) -> Array | list[tuple[Array, ...]]:
        if score.needs == "ranks":
            return [(truth, predictions, weights)]
        if score.needs == "classes":
            return np.bincount(
                truth * np.intp(outputs) + likeliest(predictions), weights, count * outputs
            )
        if score.metric in BY_SQUARES:
            return np.asarray(weights @ np.square(truth - predictions))
        return np.array(
            [
                score(truth, predictions, weights, classes, fitted) * weights.sum()
                if len(truth)
                else 0.0
            ]
        )

    def task(block: Block) -> list[object]:
        assert block.weights is not None
        block = block.take(np.flatnonzero(block.weights))
        truth = as_indices(block.labelled[:, 0]) if count else block.labelled
        weights = np.asarray(block.weights)
        parts = [
            sums(truth, block.predict(score.kind(classes), line.coef, line.intercept), weights)
            for line in lines
        ]
        return [weights.sum(), *parts]

    weight, *found = design.reduce(task, lambda a, b: list(map(operator.add, a, b)))
    if not weight:
        return np.full(len(lines), np.nan)
    final = partial(score, classes=classes, fitted=fitted)
    if score.needs == "ranks":
        return np.array([final(*map(np.concatenate, zip(*parts, strict=True))) for parts in found])
    totals = np.array(found)
    if score.needs == "classes":  # one row for each pair of classes, with that pair's weight
        pairs = [np.flatnonzero(table) for table in totals]
        return np.array(
            [
                final(k // outputs, np.eye(outputs)[k % outputs], table[k])
                for k, table in zip(pairs, totals, strict=True)
            ]
        )
    if score.metric is metrics.r2_score:
        variance = design.summary().variance[design.columns :]
        return np.asarray(
            np.where(variance > 0, 1 - totals / weight / variance, totals == 0).mean(axis=1)
        )
    means = totals / weight
    return np.asarray(-np.sqrt(means).mean(axis=1) if score.metric in BY_SQUARES else means[:, 0])
