"""Linear algebra on arrays. Nothing here knows about rows, models or penalties."""
