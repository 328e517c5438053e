"""MVSplat and DepthSplat: their files, and running them from the user's own checkout."""
