"""The main job: choose a strategy, train and assess."""
