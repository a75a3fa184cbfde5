"""Control: train in the clean simulator, and act through noisy sensors."""
