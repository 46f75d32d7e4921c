"""One algorithm a file: a Design and an Objective in, a Solution out."""
