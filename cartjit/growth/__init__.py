"""The level-wise grower, shared by every back end."""
