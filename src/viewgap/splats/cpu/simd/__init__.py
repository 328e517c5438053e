"""Explicit SIMD and threads for Numba. Nothing here knows of Gaussians."""
