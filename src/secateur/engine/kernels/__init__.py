"""The only Numba code. Kernels check no bounds and allocate nothing: arrays in, arrays out."""
