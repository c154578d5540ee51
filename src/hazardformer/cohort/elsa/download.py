"""Finding and reading the files of a download."""

from pathlib import Path

import pandas as pd

from hazardformer.cohort.columns.ids import read_ids
from hazardformer.cohort.elsa.variables import SIMULATED, Variables
from hazardformer.common.errors import InputError, in_file
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.file_table import read_table
from hazardformer.io.text import find_columns

SUFFIXES = {"stata": ".dta", "spss": ".sav", "tab": ".tab"}


def find_file(folder: Path, stems: list[str]) -> Path | None:
    """Return the first of these files anywhere in the folder, whatever its letter case."""
    present = {path.name.lower(): path for path in sorted(folder.rglob("*"), reverse=True)}
    names = (stem.lower() + suffix for stem in stems for suffix in SUFFIXES.values())
    return next((present[name] for name in names if name in present), None)


def find_harmonized(folder: Path, variables: Variables) -> Path:
    """Return the Harmonized ELSA file, or say how to get it."""
    path = find_file(folder, variables.harmonized_files)
    if path:
        return path
    raise InputError(
        f"{folder} holds no Harmonized ELSA file ({', '.join(variables.harmonized_files)}). "
        "ELSA is licensed: register with the UK Data Service, download study 5050 as Stata, SPSS "
        "or tab, and unpack it there, or name its folder with `--params files.cohort=FOLDER`. "
        f"To try simulated files, run `hazardformer simulate-elsa {folder}`."
    )


def read_variables(path: Path, names: list[str], variables: Variables) -> pd.DataFrame:
    """Read only these columns, as numbers by id, with the codes for missing values removed."""
    names = list(dict.fromkeys(names))
    with in_file(path):
        frame = read_table(path, [variables.key], [variables.key, SIMULATED, *names]).frame
        ids = read_ids(frame, variables.key)
        own = find_columns(frame, names, "Correct the name in conf/elsa/parameters.yml.")
        numbers = type_columns(frame[own], ".").apply(
            as_numbers, remedy="Use the file as downloaded."
        )
    numbers = numbers.set_axis(names, axis=1).set_axis(pd.Index(ids, name="id"))
    low, high = variables.missing_codes
    coded = (numbers >= low) & (numbers <= high) & ~numbers.columns.isin(variables.signed)
    return numbers.mask(coded).assign(**{SIMULATED: SIMULATED in frame.columns.str.lower()})
