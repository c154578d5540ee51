"""Fitting models, and predicting for people whom they have not seen."""
