"""Building the cohort of Oliver et al. 2024 from a download."""

from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.elsa.download import find_file, find_harmonized, read_variables
from hazardformer.cohort.elsa.variables import SIMULATED, Variables, stem
from hazardformer.cohort.findings import Review
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import cohort_of_tables
from hazardformer.cohort.rows.row_selection import Steps, flow_of_people, passing
from hazardformer.common.errors import InputError
from hazardformer.io.file_table import FileTable

# The answers in the core file.
_YES = 1
_NO = 2
_DEAD = "dead"  # the stem of the columns that are made from each wave's status


def read_elsa(
    folder: str | Path, landmark: float | list[float] | None = None, *, as_diagnosed: bool = False
) -> Cohort:
    """Build a cohort from the English Longitudinal Study of Ageing (ELSA).

    People are followed from wave 2 to wave 6, until dementia, a psychiatric condition or death.
    The cohort is a panel: illness is seen only at interviews, and death is known by wave. The
    survey's weights and households are its design. The names and codes of the variables have not
    been checked against the real files, which are licensed.

    Parameters
    ----------
    folder : str or Path
        The unpacked download of study 5050 from the UK Data Service, as Stata, SPSS or tab files.
    landmark : float or list of float, optional
        Years since wave 2. With a landmark, the waves up to it become visits.
    as_diagnosed : bool, default False
        Date each illness to the interview that first reports it, as the paper does.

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
    settings = {"landmark": [] if landmark is None else landmark, "as_diagnosed": as_diagnosed}
    layout = Layout.checked(settings)
    return extract(Path(folder), Variables.default(), layout)


def extract(folder: Path, variables: Variables, layout: Layout, group: str | None = None) -> Cohort:
    """Build the cohort, with its flow of exclusions."""
    if layout.landmark_column:
        raise InputError("For ELSA, give each landmark as a number of years since wave 2.")
    path = find_harmonized(folder, variables)
    covariates = variables.at_baseline(variables.covariates)
    by_wave = [
        *chain(*variables.diagnoses.values()),
        *(variables.repeated if layout.landmark else ()),
    ]
    names = [
        *covariates,
        *variables.design.values(),
        *variables.at_baseline([variables.interviewed]),
    ]
    names += [
        name for own in (*by_wave, variables.status) for name in variables.by_wave(own).values()
    ]
    data = read_variables(path, names, variables)
    eligible = _eligible(data, variables)
    flow = flow_of_people(data.index.to_series(), eligible)
    notes = ["Times are years since the baseline wave."]

    table = data[covariates].assign(
        **{role: data[name] for role, name in variables.design.items()},
        **_waves(data, by_wave, variables),
    )
    illness = variables.limiting_illness
    core_file = find_file(folder, [illness.file])
    if core_file:
        table[illness.name] = _limiting_illness(core_file, variables)
    else:
        notes.append(f"Limiting illness is left out: there is no file {illness.file}.")

    rows = table.reset_index().set_axis(np.arange(len(table)) + 1)[passing(eligible, len(table))]
    read = partial(cohort_of_tables, (path, FileTable(rows)), None, group=group)
    cohort = Review.of(read, _panel_settings(layout, variables)).settled()
    simulated = data[SIMULATED].any()
    later_steps = pd.DataFrame(cohort.flow)[1:]
    return replace(
        cohort,
        name="simulated files in ELSA's layout" if simulated else "ELSA",
        notes=notes + cohort.notes,
        flow=pd.concat([flow, later_steps], ignore_index=True),
        stamp="simulated" if simulated else "",
        sources=checksums(path, core_file),
        labels=cohort.labels.model_copy(update={"time_unit": "years"}),
    )


def _limiting_illness(path: Path, variables: Variables) -> pd.Series:
    """Return 1 for a long-standing illness that limits activities, 0 for none, or else NaN."""
    names = variables.limiting_illness
    core = read_variables(path, [names.has_illness, names.limited], variables)
    limited = core[names.limited] == _YES
    not_limited = (core[names.has_illness] == _NO) | (core[names.limited] == _NO)
    return pd.Series(np.select([limited, not_limited], [1, 0], np.nan), core.index)


def _panel_settings(layout: Layout, variables: Variables) -> Layout:
    """Describe ELSA to the reader of panels."""
    return layout.having(
        ill={name: ",".join(map(stem, own)) for name, own in variables.diagnoses.items()},
        dead=[_DEAD],
        wave_times=[variables.years_at(wave) for wave in variables.waves],
        dropouts=layout.dropouts or "traced",
        weight="weight" if variables.weight else None,
        cluster="cluster" if variables.household else None,
        categorical=[*layout.categorical, *variables.at_baseline(variables.nominal)],
    )


def _eligible(data: pd.DataFrame, variables: Variables) -> Steps:
    """Return who belongs to the baseline's sample. Those who join later are not followed."""
    wave = variables.baseline_wave
    steps = {f"Interviewed in wave {wave}": data[variables.interviewed.format(w=wave)] == 1}
    if variables.weight:
        steps["Has a survey weight"] = data[variables.design["weight"]] > 0
    answered = [
        data[variables.at_baseline(questions)].notna().any(axis=1)
        for questions in variables.diagnoses.values()
    ]
    steps["Answered on every diagnosis at baseline"] = pd.concat(answered, axis=1).all(axis=1)
    return steps


def _waves(data: pd.DataFrame, patterns: list[str], variables: Variables) -> dict[str, pd.Series]:
    """Return the variables of each wave, and its deaths as yes or no, named as in `bmi_w2`."""
    columns = {
        f"{stem(pattern)}_w{wave}": data[name]
        for pattern in patterns
        for wave, name in variables.by_wave(pattern).items()
    }
    is_dead = dict.fromkeys(variables.alive, 0.0)
    is_dead |= dict.fromkeys([variables.died_since_last_wave, variables.died_earlier], 1.0)
    for wave, name in variables.by_wave(variables.status).items():
        columns[f"{_DEAD}_w{wave}"] = data[name].map(is_dead)
    return columns
