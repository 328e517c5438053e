"""What a run stores, and where."""
