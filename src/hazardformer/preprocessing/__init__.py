"""Imputing, scaling and coding covariates and visits, as learned from training rows."""
