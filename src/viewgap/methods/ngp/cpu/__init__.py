"""The kernels in Numba. Each takes the range of items to do, then its CUDA twin's arguments."""
