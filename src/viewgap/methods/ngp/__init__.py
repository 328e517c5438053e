"""Instant-NGP: a hash grid and two small MLPs, marched through nested occupancy grids."""
