"""Predicting for a file. This does without Kedro, whose start takes longer than most such jobs."""

from collections.abc import Mapping
from typing import Any

import yaml
from pydantic import PositiveFloat

from hazardformer.api.keywords import (
    EvaluationSettings,
    File,
    FileOrFrame,
    FileSettings,
    PredictionSettings,
    given_groups,
    with_files,
)
from hazardformer.api.output_folder import protect_inputs
from hazardformer.cohort.layout import CohortSettings, Layout
from hazardformer.common.errors import InputError
from hazardformer.common.jobs import stoppable
from hazardformer.common.strict import Strict
from hazardformer.common.writing import local_path
from hazardformer.io.writers import RiskFiles
from hazardformer.models import MODELS
from hazardformer.production.batch import BatchPrediction, PredictionOptions
from hazardformer.production.store import load
from hazardformer.resources import CONF


class _Files(Strict):
    model: Any
    cohort: Any
    visits: Any = None


class _Evaluation(Strict):
    horizons: list[PositiveFloat] = []


class _Settings(Strict):
    """The settings that a prediction uses."""

    files: _Files
    cohort: Layout = Layout()
    evaluation: _Evaluation = _Evaluation()
    prediction: PredictionOptions = PredictionOptions()


def predict(
    model: File,
    people: FileOrFrame,
    /,
    out: File,
    *,
    cohort: CohortSettings | None = None,
    files: FileSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    prediction: PredictionSettings | None = None,
    **other_settings: Any,
) -> str:
    """Write each person's risks to a file, from a saved model or a store.

    This is the command ``hazardformer predict``. It reads and writes in parts, so the file may be
    larger than the memory. For risks as an array, use ``load(model).predict_risk``.

    Parameters
    ----------
    model : path
        The folder of a saved model, or a store, whose model in use then predicts.
    people : path or DataFrame
        A row for each person, with the columns that the model was trained on.
    out : path
        The file to write, with the columns ``id``, ``cause``, ``time`` and ``risk``. Its name ends
        in .csv, .tsv, .csv.gz, .parquet or .xlsx.
    cohort : dict, optional
        How the file is read, such as ``{"id": "patient"}``, and the ``landmark`` to predict from:
        a time since entry, or a column with each person's own time or date. The keys are the
        settings of `read_cohort`.
    files : dict, optional
        ``visits``: the people's records or visits, if the model was trained with visits.
    evaluation : dict, optional
        ``horizons``: the times by which to give risks. By default, those of the model's run.
    prediction : dict, optional
        From when the risks count, and what is written beside each.

        - ``as_of``: a date from which everyone is predicted, with their history up to that day.
          With it, or with a column of landmarks, the output also has each person's ``landmark``.
        - ``intervals``: whether to add 95% limits.
        - ``explain``: whether to write what each covariate and code adds to a risk, to a file.
        - ``given``: a time, or a column of times, until which people are known to be event-free.
    **other_settings
        Any other group of ``conf/base/parameters.yml``. It has no effect here, but lets one file of
        settings serve every command.

    Returns
    -------
    str
        Any warnings about unusual values, and the paths of the files written.

    Raises
    ------
    InputError
        If a column is absent or cannot be read. Nothing is then written.

    Examples
    --------
    >>> import tempfile
    >>> import pandas as pd
    >>> from hazardformer import CauseSpecificCox, predict, simulate
    >>> people = simulate(300)
    >>> folder = tempfile.mkdtemp()
    >>> CauseSpecificCox().fit(people.X, people.y).save(f"{folder}/model")
    >>> summary = predict(
    ...     f"{folder}/model", people.X, f"{folder}/risks.csv", evaluation={"horizons": [10]}
    ... )
    >>> list(pd.read_csv(f"{folder}/risks.csv"))
    ['id', 'cause', 'time', 'risk']
    """
    if not isinstance(model, File):
        raise InputError("Give a path for model.")
    written = RiskFiles(local_path(out))
    groups = given_groups(cohort=cohort, files=files, evaluation=evaluation, prediction=prediction)
    groups = with_files(other_settings | groups, model=model, cohort=people)
    protect_inputs(groups["files"].values(), written.paths.values())
    try:
        settings = _Settings.checked(groups)
    except InputError:
        settings = _Settings.checked(_without_unused(groups))
    written.output.check()
    with stoppable():
        batch = BatchPrediction.plan(
            load(settings.files.model),
            settings.files.cohort,
            settings.files.visits,
            settings.cohort,
            settings.evaluation.horizons,
            settings.prediction,
        )
        for name, table in batch.tables():
            written.add(name, table)
        written.finish()
    places = [f"{n.title()}: {path}" for n, path in sorted(written.paths.items()) if path.exists()]
    return "\n".join([*batch.notes, *places])


def _without_unused(groups: dict[str, Any]) -> dict[str, Any]:
    """Leave out the settings of other commands. A misspelt one stays, and is then refused."""
    known = yaml.safe_load((CONF / "base/parameters.yml").read_bytes())
    unused = {*known, *MODELS} - _Settings.model_fields.keys()
    groups = {name: group for name, group in groups.items() if name not in unused}
    for name, used in (("files", _Files), ("evaluation", _Evaluation)):
        if isinstance(groups.get(name), Mapping):
            unused = known[name].keys() - used.model_fields.keys()
            groups[name] = {key: own for key, own in groups[name].items() if key not in unused}
    return groups
