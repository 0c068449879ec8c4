"""The grown tree and what can be done with it."""
