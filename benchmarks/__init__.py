"""Timings: `pytest benchmarks` for vectorisation, `python -m benchmarks.race` against peers."""
