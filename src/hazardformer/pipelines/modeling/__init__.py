"""Fit every model in every fold, and to everyone."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
