"""Scoring a saved model on a new cohort, and recalibrating it."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
