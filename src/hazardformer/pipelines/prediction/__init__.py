"""Predict new people's risks with a saved model."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
