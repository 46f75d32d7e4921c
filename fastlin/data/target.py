"""What y tells about a model, apart from its numbers."""

from dataclasses import dataclass

from fastlin.arrays import Array


@dataclass(slots=True)
class Target:
    flat: bool = True  # whether y has one dimension
    classes: Array | None = None  # sorted; the rows hold their numbers
    declared: bool = True  # whether labels that are spelt nearly alike are meant to differ
