"""Score the models, and write the report."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
