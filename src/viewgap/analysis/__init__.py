"""Pure functions from results to findings."""
