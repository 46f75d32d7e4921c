"""Newton's method on the log loss. `routes` runs it and judges its end."""
