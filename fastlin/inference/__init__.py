"""The coefficient table: `table` shows it, and `inference` fills it in."""
