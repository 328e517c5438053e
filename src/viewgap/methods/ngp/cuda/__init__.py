"""The kernels in CUDA. Each takes the number of items first."""
