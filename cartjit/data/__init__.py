"""Input as users hold it, turned into a checked matrix and its bins."""
