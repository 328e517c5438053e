"""Gaussians, their files, and the back ends that render and train them."""
