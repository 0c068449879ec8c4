"""Benchmarks: the asv suite in `suite`, and the race against other libraries in `race`."""
