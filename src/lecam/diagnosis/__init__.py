"""Which explanations of a shift fit the data."""
