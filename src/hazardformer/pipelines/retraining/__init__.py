"""Train a candidate, try it against the model in use, and keep it in the store."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
