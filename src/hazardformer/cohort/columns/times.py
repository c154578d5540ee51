from hazardformer.cohort.columns.time_scales import read_entry  # noqa: F401
