"""The shared vocabulary: errors, stored values, render conventions and settings."""
