"""Arrays in, a figure out."""
