"""Newton's method on the log loss. `routes` starts it and judges its end."""
