"""Files and cells: formats, numbers, dates, text and CSV output."""
