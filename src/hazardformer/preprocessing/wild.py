from hazardformer.preprocessing.outliers import find_outliers as wild_values  # noqa: F401
