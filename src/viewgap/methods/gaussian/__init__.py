"""One training loop for Gaussians, and the parts that make it a recipe."""
