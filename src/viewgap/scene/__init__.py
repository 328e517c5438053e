"""Captures: cameras, photos and starting points, read from each tool's files."""
