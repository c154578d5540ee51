from hazardformer.cohort.predicted_risks import read_scored  # noqa: F401
