"""Repeat the simulation at several sizes."""

from .pipeline import create_pipeline

__all__ = ["create_pipeline"]
