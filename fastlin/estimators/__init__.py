"""Parameters, docstrings and fitted attributes. The arithmetic is in `solvers`."""
