"""The `cuda` back end: one CUDA file for each stage of a step, and the code that launches them."""
