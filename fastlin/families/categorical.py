"""Classes: the loss is -log p(y). Two have one score, the log-odds, and more have one each."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np

from fastlin.arrays import Array, Floats, as_indices
from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family, Pairs, mean_offset
from fastlin.matrix.losses import shaped
from fastlin_ext import codes


def _multipliers(class_weight: Any, classes: Array, totals: Floats) -> Floats:
    """Of each class, for "balanced" or a dict by label."""
    if not isinstance(class_weight, Mapping):
        shares = np.count_nonzero(totals) * np.where(totals > 0, totals, np.inf)
        return np.asarray(totals.sum() / shares)
    labels = classes.tolist()
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise ValueError(f"class_weight names {unknown}, but the classes are {labels}.")
    multipliers = np.array([class_weight.get(label, 1.0) for label in labels], np.float64)
    in_range = ((multipliers >= 1e-20) | (multipliers == 0)) & (multipliers <= 1e20)
    if not (in_range.all() and multipliers.any()):
        raise ValueError(
            "Each class_weight must be 0 or lie between 1e-20 and 1e20, and not all 0: "
            f"{class_weight}."
        )
    return multipliers


class Categorical(Family):
    """y holds each row's place among `classes`."""

    classes: Array
    mean_kind = codes.PROBABILITIES
    tuning_score = "neg_log_loss"
    r_squared_name = "McFadden's R²"
    no_optimum = (
        "The classes are separated by {columns}: the cost keeps falling as their coefficients "
        "grow, so there is no optimum and the size of those coefficients means nothing. "
        "Add a penalty, or drop columns that give the answer away."
    )

    def __init__(self, classes: Array, class_weight: Any = None) -> None:
        self.classes, self.class_weight = classes, class_weight
        self.outputs = len(classes) if len(classes) > 2 else 1

    def weigh(self, rows: Rows) -> tuple[Rows, Family]:
        """Apply the class weights. A class with no weight is no class."""
        totals, multipliers = self.strata(rows), None
        if self.class_weight is not None:
            multipliers = _multipliers(self.class_weight, self.classes, totals)
            rows, totals = rows.class_weighted(multipliers), totals * multipliers
        present = totals > 0
        family = categorical(self.classes[present])
        family.class_weights = None if multipliers is None else multipliers[present]
        if len(family.classes) < 2:
            raise ValueError(
                f"y has only one class with a positive weight: {family.classes.tolist()}. "
                "A classifier needs samples of at least 2 classes."
            )
        if rows.has_offset and family.outputs > 1:
            raise ValueError(
                f"An offset is added to the one score of two classes, but y has "
                f"{len(family.classes)}, whose probabilities it would not change. Leave it out."
            )
        if len(family.classes) == len(present):
            return rows, family
        places = np.maximum(np.cumsum(present) - 1, 0)  # rows of no weight get any number
        return rows.derived(
            lambda b: b.with_targets(places.astype(b.labelled.dtype)[as_indices(b.labelled)])
        ), family

    def typical_curvature(self, rows: Rows) -> float:
        return 0.25

    def strata(self, rows: Rows) -> Floats:
        return rows.class_totals(len(self.classes))

    def null_model(self, rows: Rows, fit_intercept: bool) -> tuple[Floats, float]:
        totals = self.strata(rows)
        logs = np.log(totals / totals.sum() if fit_intercept else 0 * totals + 1 / len(totals))
        if rows.has_offset and self.outputs == 1:
            return self.constant_fit(rows, logs[1] - logs[0] - fit_intercept * mean_offset(rows))
        loss = -float(totals @ logs if totals.all() else totals[totals > 0] @ logs[totals > 0])
        return logs[1:] - logs[0] if self.outputs == 1 else logs - logs.mean(), loss


class Bernoulli(Categorical):
    loss = shaped(codes.LOGISTIC)
    most_curvature = 0.25

    def margins(self, y: Array, scores: Floats) -> Floats:
        return np.asarray(scores * (2.0 * y - 1.0))


class Multinomial(Categorical):
    loss = shaped(codes.SOFTMAX)
    product_loss = shaped(codes.SCORE_VARIANCE)
    most_curvature = 0.5

    def curvature(self, block: MemoryRows, shift: Floats, parameters: Floats) -> Pairs:
        """Unlike p * (1 - p), no term of the sum over the pairs cancels."""
        probabilities = block.scores(shift, parameters, codes.PROBABILITIES)
        for a, b in combinations(range(self.outputs), 2):
            yield a, b, probabilities[:, a] * probabilities[:, b]

    def with_curvatures(self, product_rows: MemoryRows) -> MemoryRows:
        probabilities = product_rows.labelled
        least = np.finfo(probabilities.dtype).eps
        return product_rows.with_targets(probabilities * np.maximum(1 - probabilities, least))

    def product_rows(self, block: MemoryRows, shift: Floats, parameters: Floats) -> MemoryRows:
        return block.alone().with_targets(block.probabilities(shift, parameters))

    def working_rows(self, product_rows: MemoryRows, output: int | None = None) -> MemoryRows:
        probabilities = product_rows.labelled
        rows = product_rows.with_features(product_rows.X.roughly(False)).alone()
        if output is not None:
            others = probabilities @ (np.arange(self.outputs) != output)
            return rows.weighted_by(probabilities[:, output] * others)
        mean = (1 - np.einsum("ik,ik->i", probabilities, probabilities)) / (self.outputs - 1)
        least = np.finfo(mean.dtype).eps
        return rows.weighted_by(np.maximum(mean, least))  # which is all that it can resolve

    def margins(self, y: Array, scores: Floats) -> Floats:
        own = as_indices(y)
        margins: Floats = np.take_along_axis(scores, own, axis=1) - scores
        np.put_along_axis(margins, own, np.nan, axis=1)
        return margins

    def margin_pairs(self, y: Array, chosen: Array) -> Pairs:
        for a, b in combinations(range(self.outputs), 2):
            yield a, b, ((y[:, 0] == a) & chosen[:, b]) | ((y[:, 0] == b) & chosen[:, a])


def categorical(classes: Array, class_weight: Any = None) -> Categorical:
    return (Multinomial if len(classes) > 2 else Bernoulli)(classes, class_weight)
