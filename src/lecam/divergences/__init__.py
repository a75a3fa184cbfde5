"""Sample distances and tests."""
