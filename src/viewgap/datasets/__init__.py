"""Scenes that viewgap provides."""
