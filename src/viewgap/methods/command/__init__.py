"""Driving someone else's trainer: its command line, its process and its log."""
