"""Measure how well a 3D reconstruction renders views far from its training photos."""
