"""The public functions, a module each. They import what is heavy only when they are called."""
