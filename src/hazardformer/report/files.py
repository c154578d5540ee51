"""Tables as they leave for a spreadsheet."""

import pandas as pd


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running a user's text as a formula. Our readers undo this."""
    risky = isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if risky and not str(cell)[1:].isdecimal() else cell


def for_spreadsheets(table: pd.DataFrame, stamp: str = "") -> pd.DataFrame:
    """Return a table whose text stays text, with a column `data` for any stamp."""
    table = table.rename(columns=as_text).reset_index(drop=True)
    for name, cells in table.select_dtypes(exclude=["number", "bool"]).items():
        codes, distinct = pd.factorize(cells)
        table[name] = pd.Series([*map(as_text, distinct), None], dtype=object).to_numpy()[codes]
    return table.assign(data=stamp) if stamp else table
