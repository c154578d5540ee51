"""A calculator for one person's risks, and `POST /predict` for programs."""

from hazardformer.production.serving.app import create_app, serve

__all__ = ["create_app", "serve"]
