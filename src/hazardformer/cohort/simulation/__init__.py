"""Cohorts drawn from known hazards."""
