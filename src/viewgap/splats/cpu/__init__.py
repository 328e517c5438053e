"""The CPU back end: one file of Numba kernels per stage, written on the vectors of `simd`."""
