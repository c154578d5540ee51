"""Models in use: scoring new people, retraining, and the store of versions."""
