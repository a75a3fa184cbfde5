"""Losses, intervals and the gate."""
