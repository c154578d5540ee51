"""Read and check a cohort, and split it into folds."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
