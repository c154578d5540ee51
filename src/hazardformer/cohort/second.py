from hazardformer.cohort.second_cohort import read_for_model, read_second  # noqa: F401
