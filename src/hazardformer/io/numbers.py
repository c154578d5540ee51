from hazardformer.io import Decimal  # noqa: F401
