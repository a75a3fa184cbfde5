"""Single cells: carry cell types from one platform to another through a kernel on counts."""
