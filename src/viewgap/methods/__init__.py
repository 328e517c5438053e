"""Ways to fit a model to training photos."""
