from hazardformer.io.formats.read_request import ReadRequest as Request  # noqa: F401
