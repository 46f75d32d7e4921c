"""Intake, and the questions that solvers ask of data."""
