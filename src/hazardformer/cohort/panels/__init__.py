"""Panels: cohorts in which illness is seen only at visits, in three layouts of a file."""
