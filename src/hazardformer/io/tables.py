from hazardformer.io.file_table import FileTable as Table  # noqa: F401
