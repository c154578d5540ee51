"""The rows of a table: which are read, their outcomes, and how a person's rows are joined."""
