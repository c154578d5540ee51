"""Score a saved model on a new cohort, and recalibrate it."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
