"""Cohorts drawn from known hazards, and the study that scores models against them."""
