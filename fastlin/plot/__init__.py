"""Pictures of fits. Each function draws on `ax`, or on a new figure, and returns the axes."""

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        'fastlin.plot needs matplotlib. Install fastlin\'s "plot" extra, or: pip install matplotlib'
    ) from error

from fastlin.plot.contours import cost_contours
from fastlin.plot.costs import cost_curve, learning_rates
from fastlin.plot.predictions import decision_boundary, fitted_curve, residuals
from fastlin.plot.scores import confusion_matrix, learning_curve, validation_curve
from fastlin.plot.weights import coefficients, regularisation_path

__all__ = [
    "coefficients",
    "confusion_matrix",
    "cost_contours",
    "cost_curve",
    "decision_boundary",
    "fitted_curve",
    "learning_curve",
    "learning_rates",
    "regularisation_path",
    "residuals",
    "validation_curve",
]
