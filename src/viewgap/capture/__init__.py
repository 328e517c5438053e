"""What is done with a capture besides scoring it: `poses`, `check`, `render` and `view`."""
