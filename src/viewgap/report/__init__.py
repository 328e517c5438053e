"""Findings as a terminal table or a page."""
