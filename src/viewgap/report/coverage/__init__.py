"""A capture's coverage, and the paper's numbers, before anything is trained."""
