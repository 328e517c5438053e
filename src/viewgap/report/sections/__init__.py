"""How each analysis is shown: one function from its findings to a `Section`."""
