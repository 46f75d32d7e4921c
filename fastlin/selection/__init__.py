"""Folds, scores and penalty searches. They work on problems, and know no estimator."""
