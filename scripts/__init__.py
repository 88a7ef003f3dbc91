"""Scripts that make the files finsd ships: the practice student, screenshots, generated docs."""
