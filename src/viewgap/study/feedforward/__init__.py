"""Methods that see two photos: choose the views, render, score and store."""
