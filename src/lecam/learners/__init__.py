"""Train on simulated draws."""
