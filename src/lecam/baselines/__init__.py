"""Invariance methods."""
