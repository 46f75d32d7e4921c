"""One algorithm a file: a Rows and an Objective in, a Solution out."""
