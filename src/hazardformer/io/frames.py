from hazardformer.io.sources import Frame, Source  # noqa: F401
