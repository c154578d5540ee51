"""The product's own model: a small Bayesian Transformer."""

from hazardformer.models.transformer.estimator import HazardTransformer

__all__ = ["HazardTransformer"]
