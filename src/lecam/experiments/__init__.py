"""Exact deficiency."""
