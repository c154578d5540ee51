"""Showing how a file is read. This needs neither Kedro nor a model, so it answers in seconds."""

import shlex
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

from hazardformer.api.keywords import File, FileOrFrame, FileSettings, ReportSettings
from hazardformer.cohort.bundled import bundled_labels
from hazardformer.cohort.cohort import checksums, lack_of_covariates
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import CohortSettings, Layout
from hazardformer.cohort.reading import review_files
from hazardformer.cohort.steps.step1_table import people_table_or_finding
from hazardformer.cohort.summary.column_rows import column_rows, typed_cells
from hazardformer.cohort.summary.enough_people import sample_size_text
from hazardformer.cohort.summary.settings_file import SettingsFile
from hazardformer.cohort.summary.text import columns_table, summary
from hazardformer.common.errors import InputError, listed
from hazardformer.common.labels import StudyLabels
from hazardformer.common.writing import Output, local_path
from hazardformer.io.file_table import FileTable
from hazardformer.io.sources import Source
from hazardformer.io.text import name_key, name_keys


def check(
    data: FileOrFrame,
    /,
    out: File | None = None,
    *,
    cohort: CohortSettings | None = None,
    files: FileSettings | None = None,
    report: ReportSettings | None = None,
    columns: Mapping[str, Mapping[str, Any]] | None = None,
    **other_settings: Any,
) -> str:
    """Show how a cohort's file is read, and write a file of settings. Nothing is fitted.

    This is the command ``hazardformer check``. What `run` would refuse is no error here. It becomes
    a question in the summary, and a commented answer in the settings.

    Parameters
    ----------
    data : path or DataFrame
        The cohort: a file, or a pandas or polars frame.
    out : path, optional
        The YAML file to write, for ``--config``. A file that you have edited is never replaced.
    cohort, files, report : dict, optional
        As for `run`. The `files` are read, but not named in the settings, which also serve for
        other people's files.
    columns : dict, optional
        Labels, as ``{column: {"label": ..., "unit": ..., "levels": {code: name}}}``.
    **other_settings
        Any other settings of `run`. They are copied to the file as they are.

    Returns
    -------
    str
        The people, their outcomes and crude risks, each column's role, whether the cohort is
        large enough, and any open questions.

    Raises
    ------
    InputError
        If the file holds no table, or `out` is a file of yours.

    Examples
    --------
    >>> from hazardformer import check, simulate
    >>> people = simulate(300)
    >>> check(people.y.join(people.X)).splitlines()[0]
    'the table of people: 300 people.'
    """
    output = None if out is None else Output.file(local_path(out))
    if output:
        output.check()
    source = _as_source(data)
    visits = (files or {}).get("visits")
    visits = None if visits is None else _as_source(visits)
    chosen = StudyLabels.checked({**(report or {}), "columns": columns or {}})
    layout = Layout.checked(dict(cohort or {})).with_cause_names(chosen.cause_names)
    if layout.entry_date:
        layout = layout.having(time_unit=layout.time_unit or chosen.time_unit)
    validation = other_settings.get("validation") or {}
    group = validation.get("centre") or validation.get("later_entrants")

    table = _table(source, layout)
    review = review_files(source, visits, layout, group)
    people = review.likeliest
    labels = bundled_labels(checksums(source) if isinstance(source, Path) else {})
    labels = labels.under(StudyLabels(columns=table.column_labels(table.frame)))
    labels = (labels if people is None else labels.under(people.labels)).under(chosen)
    cells = typed_cells(table, layout)

    if people is None:
        blocks = [columns_table(column_rows(layout, None, cells, review.findings))]
    else:
        if review.result is None:  # another answer may give the cause that the user has named
            shown = labels.model_copy(update={"cause_of_interest": None})
            blocks = ["With the first answer to the questions below, the file is read like this."]
        else:
            chosen.check(people.causes)
            shown = labels
            blocks = []
        rows = column_rows(people.layout, people, cells, review.findings)
        horizons = (other_settings.get("evaluation") or {}).get("horizons") or []
        blocks.append(summary(people, shown, _as_list(horizons), rows))
        if len(people.causes) == 1 and (people.y["event"] == 0).any():
            blocks.append(
                "There is one cause. Did another event, such as death, end the follow-up of some "
                "who are censored? Then make it a competing cause, or the risks are too high."
            )
        blocks.append(sample_size_text(people, shown, _as_list(horizons)))
    unknown = [name for name in chosen.columns if name_key(name) not in name_keys(cells)]
    if unknown and visits is None:
        blocks.append(f"There is no column {listed(map(repr, unknown))}, which `columns` labels.")
    questions = [review.message, "" if people is None else lack_of_covariates(people)]
    asked = "\n".join(filter(None, questions))
    blocks.append(f"Questions\n{asked}" if asked else "Nothing is open.")

    if output and out:
        given = {"cohort": cohort, "report": report, "columns": columns} | other_settings
        given = to_jsonable_python({name: own for name, own in given.items() if own is not None})
        with output.writing() as draft:
            text = str(SettingsFile(given, review, cells, labels))
            (draft / Path(out).name).write_text(text, "utf-8")
        blocks.append(_next_step(source, visits, Path(out), has_questions=bool(asked)))
    return "\n\n".join(filter(None, blocks))


def _as_source(given: FileOrFrame) -> Source:
    return Path(given) if isinstance(given, str | PathLike) else given


def _as_list(value: Any) -> list[float]:
    return [value] if isinstance(value, int | float) else list(value)


def _table(source: Source, layout: Layout) -> FileTable:
    """Read every column. If the sheet or the encoding is open, take the likeliest."""
    while isinstance(found := people_table_or_finding(source, layout, None), Finding):
        if layout == (layout := layout.having(**found.answer)):
            raise InputError(found.text)
    return found


def _next_step(source: Source, visits: Source | None, out: Path, has_questions: bool) -> str:
    advice = "Answer its questions, and add any labels" if has_questions else "Add any labels there"
    if not isinstance(source, Path):
        return f"Settings: {out}\n{advice}."
    command = ["hazardformer", "run", source, "--config", out, "--out", "results"]
    command += ["--visits", visits] if isinstance(visits, Path) else []
    return f"Settings: {out}\n{advice}. Then: {shlex.join(map(str, command))}"
