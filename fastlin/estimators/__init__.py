"""Parameters in, a Problem to the solver, attributes out."""
