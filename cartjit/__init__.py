"""Exact CART regression trees, grown by Numba kernels."""
