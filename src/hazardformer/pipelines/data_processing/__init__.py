"""Read and check a cohort, split it, and prepare each training set."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
