"""From files to checked and split cohorts."""
