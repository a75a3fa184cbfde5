"""Files and frames to checked arrays with a schema."""
