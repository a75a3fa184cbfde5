"""From coarse HLA typings to phased two-field haplotypes. A research tool, not validated for clinical use."""
