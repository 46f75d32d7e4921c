"""One file a family: its loss, and all else that solvers and tables need to know about it."""
