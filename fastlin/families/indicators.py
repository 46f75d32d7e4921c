"""Classes by least squares: each has a target that is 1 in its rows, and -1 in the others."""

from functools import partial

import numpy as np

from fastlin.data.memory import MemoryRows
from fastlin.data.rows import Rows
from fastlin.families.base import Family
from fastlin.families.categorical import Categorical
from fastlin.families.gaussian import Gaussian
from fastlin_ext.codes import SCORES


def with_signs(classes: int, block: MemoryRows) -> MemoryRows:
    """Two classes have one target, that of the second."""
    signs = np.empty((classes - (classes == 2), block.count), np.float32)
    np.equal(np.arange(classes == 2, classes)[:, None], block.labelled.T, out=signs)
    signs *= 2
    signs -= 1
    return block.with_targets(signs.T)


class Indicators(Categorical):
    """Its rows have class numbers. Weighing them gives a problem of least squares."""

    mean_kind, tuning_score = SCORES, "accuracy"

    def weigh(self, rows: Rows) -> tuple[Rows, Family]:
        rows, present = super().weigh(rows)
        assert present.classes is not None
        family = Gaussian(present.outputs)
        family.classes, family.class_weights = present.classes, present.class_weights
        return family.weigh(rows.derived(partial(with_signs, len(present.classes))))
