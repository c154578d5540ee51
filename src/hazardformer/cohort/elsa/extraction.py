"""Building the cohort of Oliver et al. 2024 from a download."""

from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.cohort.elsa.files import find, find_harmonized, read_variables
from hazardformer.cohort.elsa.outcomes import outcomes
from hazardformer.cohort.elsa.variables import SIMULATED, Variables
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.reading import from_tables
from hazardformer.common.labels import Wording
from hazardformer.io.tables import Table


def read_elsa(folder: str | Path, landmark: float | list[float] | None = None) -> Cohort:
    """Build the cohort. With a landmark, in years since wave 2, later waves become visits."""
    return extract(
        Path(folder),
        Variables.default(),
        Layout.checked({"landmark": [] if landmark is None else landmark}),
    )


def extract(folder: Path, variables: Variables, layout: Layout, group: str | None = None) -> Cohort:
    """Build the cohort, with its flow of exclusions."""
    path, covariates = (
        find_harmonized(folder, variables),
        variables.at_baseline(variables.covariates),
    )
    patterns = [variables.interviewed, variables.status, *chain(*variables.diagnoses.values())]
    patterns += variables.repeated if layout.landmark else []
    by_wave = [name for pattern in patterns for name in variables.by_wave(pattern).values()]
    data = read_variables(path, [*covariates, *by_wave, *variables.design.values()], variables)
    y, flow = outcomes(data, variables)
    X, notes = (
        data.loc[y.index, covariates],
        [
            "Times are years since the baseline wave.",
            "Deaths are weighted by the share of their wave's survivors who are followed up.",
        ],
    )
    if core := find(folder, [variables.limiting_illness.file]):
        X[variables.limiting_illness.name] = _limiting_illness(core, variables)
    else:
        notes.append(
            f"Limiting illness is left out: there is no file {variables.limiting_illness.file}."
        )
    people = Table(y.join(X).reset_index().set_axis(data.index.get_indexer(y.index) + 1))
    visits = (path, Table(_visits(data.loc[y.index], variables))) if layout.landmark else None
    layout = layout.having(
        categorical=[*layout.categorical, *variables.at_baseline(variables.nominal)],
        weight="weight",
        cluster="cluster" if variables.household else None,
    )
    cohort = from_tables((path, people), visits, layout, group)
    stamp = "simulated" if data[SIMULATED].any() else ""
    name = "simulated files in ELSA's layout" if stamp else "ELSA"
    return replace(
        cohort,
        name=name,
        notes=notes + cohort.notes,
        flow=pd.concat([flow, pd.DataFrame(cohort.flow)[1:]], ignore_index=True),
        stamp=stamp,
        sources=cohort.sources | checksums(core),
        wording=Wording(time_unit="years"),
    )


def _limiting_illness(path: Path, variables: Variables) -> pd.Series:
    names = variables.limiting_illness
    core = read_variables(path, [names.has_illness, names.limited], variables)
    limited, ill = core[names.limited], core[names.has_illness]
    return pd.Series(
        np.select([limited == 1, (ill == 2) | (limited == 2)], [1, 0], np.nan), core.index
    )


def _visits(data: pd.DataFrame, variables: Variables) -> pd.DataFrame:
    tables = []
    for wave in variables.waves:
        asked = {pattern: variables.by_wave(pattern) for pattern in variables.repeated}
        stems = {
            names[wave]: pattern.split("}")[-1] for pattern, names in asked.items() if wave in names
        }
        table = data.loc[data[variables.interviewed.format(w=wave)] == 1, list(stems)].rename(
            columns=stems
        )
        tables.append(
            table.assign(
                visit_time=(wave - variables.baseline_wave) * variables.years_between_waves
            )
        )
    return pd.concat(tables).reset_index()
