"""From renders to a scored result."""
