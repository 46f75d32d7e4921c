"""The rows that a Hessian comes from. Gradients always come from them all."""

from fastlin.arrays import Floats
from fastlin.data.rows import Rows

LEAST_STRIDE = 3  # a denser sample saves less than it costs to draw
SAMPLE_PACE = 0.1  # a sample's Hessian leaves at least this share of an error
LEAST_SAMPLE_RATE = 0.02  # a step that had to be cut to this met rows that the sample lacks


class Sampler:
    """About one row in `stride`. Sums over `rows`, times `inflation`, estimate sums over all."""

    def __init__(self, whole: Rows, strata: Floats | None, stride: int) -> None:
        self.whole, self.strata = whole, strata
        self.draw(stride)

    def draw(self, stride: int) -> None:
        self.rows, self.stride, self.inflation = self.whole, 1, 1.0
        rows = self.whole.sample(stride, self.strata) if stride >= LEAST_STRIDE else None
        complete = rows and (self.strata is None or rows.class_totals(len(self.strata)).all())
        if rows and complete and (weight := rows.total_weight()):
            self.rows = rows
            self.stride = stride
            self.inflation = self.whole.total_weight() / weight
