"""The entry points: read the input, run, save."""
