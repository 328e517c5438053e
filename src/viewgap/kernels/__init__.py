"""Compiling, caching and launching CUDA source."""
