"""The one source that Cython and Numba both compile. See docs/architecture.md for its rules."""
