"""Which views are held out, and how far they are from training: pure functions of poses."""
