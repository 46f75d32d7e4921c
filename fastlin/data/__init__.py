"""Intake, and who holds the rows: memory or Dask."""
