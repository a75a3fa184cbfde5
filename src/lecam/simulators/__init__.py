"""Fit a kernel to data."""
