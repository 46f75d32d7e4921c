"""Standard errors and the coefficient table."""
