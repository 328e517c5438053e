"""Jobs: train on one holdout, render, score and store."""
