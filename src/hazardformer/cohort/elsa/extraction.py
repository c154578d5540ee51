"""Building the cohort of Oliver et al. 2024 from a download."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.elsa.download import find_file, find_harmonized, read_variables
from hazardformer.cohort.elsa.interviews import outcomes_and_flow
from hazardformer.cohort.elsa.variables import SIMULATED, Variables, stem
from hazardformer.cohort.findings import Review
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import cohort_of_tables
from hazardformer.common.errors import InputError
from hazardformer.common.labels import StudyLabels
from hazardformer.io.file_table import FileTable

# The answers in the core file.
_YES = 1
_NO = 2


def read_elsa(folder: str | Path, landmark: float | list[float] | None = None) -> Cohort:
    """Build a cohort from the English Longitudinal Study of Ageing (ELSA).

    People are followed from wave 2 to wave 6, until dementia, a psychiatric condition or death.
    The survey's weights and households are the cohort's design. The names and codes of the
    variables have not been checked against the real files, which are licensed.

    Parameters
    ----------
    folder : str or Path
        The unpacked download of study 5050 from the UK Data Service, as Stata, SPSS or tab files.
    landmark : float or list of float, optional
        Years since wave 2. With a landmark, the waves up to it become visits.

    Returns
    -------
    Cohort
        With times in years. Its `flow` counts those who were excluded.

    References
    ----------
    Oliver et al. BMC Bioinformatics 2024;25:175.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import read_elsa, simulate_elsa
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     truth = simulate_elsa(folder, "tab", people=300)
    ...     cohort = read_elsa(folder)
    >>> cohort.causes, cohort.stamp
    (['death', 'dementia', 'psychiatric condition'], 'simulated')
    """
    layout = Layout.checked({"landmark": [] if landmark is None else landmark})
    return extract(Path(folder), Variables.default(), layout)


def extract(folder: Path, variables: Variables, layout: Layout, group: str | None = None) -> Cohort:
    """Build the cohort, with its flow of exclusions."""
    if layout.landmark_column:
        raise InputError("For ELSA, give each landmark as a number of years since wave 2.")
    path = find_harmonized(folder, variables)
    covariates = variables.at_baseline(variables.covariates)
    patterns = [variables.interviewed, variables.status, *chain(*variables.diagnoses.values())]
    if layout.landmark:
        patterns += variables.repeated
    by_wave = [name for pattern in patterns for name in variables.by_wave(pattern).values()]
    data = read_variables(path, [*covariates, *by_wave, *variables.design.values()], variables)
    y, flow = outcomes_and_flow(data, variables)
    notes = [
        "Times are years since the baseline wave.",
        "Deaths are weighted by the share of their wave's survivors who are followed up.",
    ]

    X = data.loc[y.index, covariates]
    illness = variables.limiting_illness
    core_file = find_file(folder, [illness.file])
    if core_file:
        X[illness.name] = _limiting_illness(core_file, variables)
    else:
        notes.append(f"Limiting illness is left out: there is no file {illness.file}.")

    row_numbers = data.index.get_indexer(y.index) + 1
    people = (path, FileTable(y.join(X).reset_index().set_axis(row_numbers)))
    visits = (path, FileTable(_visits(data.loc[y.index], variables))) if layout.landmark else None
    layout = layout.having(
        categorical=[*layout.categorical, *variables.at_baseline(variables.nominal)],
        weight="weight",
        cluster="cluster" if variables.household else None,
    )
    cohort = Review.of(partial(cohort_of_tables, people, visits, group=group), layout).settled()
    simulated = data[SIMULATED].any()
    later_steps = pd.DataFrame(cohort.flow)[1:]
    return replace(
        cohort,
        name="simulated files in ELSA's layout" if simulated else "ELSA",
        notes=notes + cohort.notes,
        flow=pd.concat([flow, later_steps], ignore_index=True),
        stamp="simulated" if simulated else "",
        sources=checksums(path, core_file),
        labels=StudyLabels(time_unit="years"),
    )


def _limiting_illness(path: Path, variables: Variables) -> pd.Series:
    """Return 1 for a long-standing illness that limits activities, 0 for none, or else NaN."""
    names = variables.limiting_illness
    core = read_variables(path, [names.has_illness, names.limited], variables)
    limited = core[names.limited] == _YES
    not_limited = (core[names.has_illness] == _NO) | (core[names.limited] == _NO)
    return pd.Series(np.select([limited, not_limited], [1, 0], np.nan), core.index)


def _visits(data: pd.DataFrame, variables: Variables) -> pd.DataFrame:
    """Return a row for each interview, with the repeated variables that its wave asked."""
    names = {stem(pattern): variables.by_wave(pattern) for pattern in variables.repeated}
    tables = []
    for wave in variables.waves:
        stems = {by_wave[wave]: own for own, by_wave in names.items() if wave in by_wave}
        interviewed = data[variables.interviewed.format(w=wave)] == 1
        table = data.loc[interviewed, list(stems)].rename(columns=stems)
        tables.append(table.assign(visit_time=variables.years_at(wave)))
    return pd.concat(tables).reset_index()
