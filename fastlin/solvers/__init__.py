"""From a Problem to a Solution with its certificate. `solve` runs the routes that `plan` picks."""
