"""Compiling kernels. Only these modules import Numba."""
