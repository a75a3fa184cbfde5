"""HLA typing, single cells and genotyping arrays. These are research tools, not validated for clinical use."""
