"""Models in use: predicting for new people, retraining, and the store of versions."""
