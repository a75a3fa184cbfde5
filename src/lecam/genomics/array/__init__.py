"""From sequence to a genotyping array, and back to dosages."""
