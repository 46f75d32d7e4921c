"""Least squares and ridge. `routes` chooses among the others."""
