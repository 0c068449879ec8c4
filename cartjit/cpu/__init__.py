"""The CPU back ends and their Numba kernels."""
