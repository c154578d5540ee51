"""The reader of each file format. Each yields the cells whole, or some rows at a time."""
