"""Each job takes settings by their group in `conf/base/parameters.yml`, and returns a summary."""

from collections.abc import Mapping, Sequence
from typing import Any

from hazardformer.api.keywords import (
    AnalysisSettings,
    ComputeSettings,
    EvaluationSettings,
    File,
    FileOrFrame,
    FileSettings,
    ReportSettings,
    RetrainingSettings,
    ValidationSettings,
    given_groups,
    with_files,
)
from hazardformer.api.output_folder import OutputFolder
from hazardformer.api.running import run_pipeline
from hazardformer.cohort.layout import CohortSettings
from hazardformer.common.errors import InputError
from hazardformer.common.writing import local_path
from hazardformer.models import USUAL_MODELS
from hazardformer.production.remembered import with_remembered


def run(
    data: FileOrFrame,
    /,
    out: File,
    env: str = "base",
    *,
    models: str | Sequence[str] | None = None,
    cohort: CohortSettings | None = None,
    files: FileSettings | None = None,
    validation: ValidationSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    questions: AnalysisSettings | None = None,
    report: ReportSettings | None = None,
    compute: ComputeSettings | None = None,
    seed: int | None = None,
    **other_settings: Any,
) -> str:
    """Fit, validate and compare models on a cohort, and write a report and the fitted models.

    This is the command ``hazardformer run``. A setting that you leave out keeps its default.

    Parameters
    ----------
    data : path or DataFrame
        The cohort, with a row for each person: a file, or a pandas or polars frame.
    out : path
        The folder for the report, the scores, the predictions and the models.
    env : str, default "base"
        The packaged configuration to start from. With "elsa", `data` is the folder of an ELSA
        download.
    models : list of str, optional
        The models to fit, such as ``["cox", "transformer"]``. By default, the Transformer, Cox,
        Fine-Gray, boosting and no covariates. "all" adds the three models of Oliver et al. 2024.
    cohort : dict, optional
        Which column is which, such as ``{"time": "years", "event": "status"}``. The keys are the
        settings of `read_cohort`.
    files : dict, optional
        Further inputs, each a file or a frame.

        - ``visits``: the people's histories, as records or as visits (see `read_cohort`).
          Training chooses its landmarks, unless `cohort` gives a ``landmark``.
        - ``validation``, ``validation_visits``: a second cohort to score the models on.
    validation : dict, optional
        On whom the models are scored.

        - ``design``: "cross_validation" in ``folds`` (5) parts, or "holdout" of a ``test_share``
          (0.2). The default, "auto", holds out if there are ``large_cohort`` (20,000) people.
        - ``centre``: a column whose values are left out one at a time.
        - ``later_entrants``: a column of dates or years of entry. The models are scored on those
          who entered last, or from ``entrants_from`` on.
    evaluation : dict, optional
        When and how the models are scored.

        - ``horizons``: the times by which risks are reported. By default, up to three round times
          that the follow-up supports.
        - ``intervals``: "influence" (the default) or "bootstrap".
        - ``censoring``: "auto" (the default) and "cox" let censoring depend on the covariates;
          "marginal" does not.
        - ``margin``: models whose scores differ by less than this share (0.01) are equally good.
        - ``attribution_people``: over how many people (240) importance is averaged.
    questions : dict, optional
        Further analyses.

        - ``added``: columns whose added value is measured, by refitting without them.
        - ``thresholds``: risks at which to give sensitivity, specificity and predictive values.
    report : dict, optional
        The report's words, which are saved with the models.

        - ``title``, and the ``population`` that the model is for.
        - ``time_unit`` such as "days", and ``cause_names`` as ``{code: name}``.
        - ``cause_of_interest``: the cause that decides the recommendation, and leads the report.
        - ``smallest_cell``: the fewest people (5) that a shared table or figure may show.
    compute : dict, optional
        ``workers``, the number of fits at a time (one for each core), or the ``dask_address`` of
        a cluster.
    seed : int, optional
        The seed of the folds and of every fit. By default 0.
    **other_settings
        Labels, such as ``columns={"sbp": {"label": "Systolic pressure", "unit": "mmHg"}}``; a
        model's parameters under its name, such as ``cox={"penalty": 0}``; and any other group
        of ``conf/base/parameters.yml``.

    Returns
    -------
    str
        The findings, and the path of the report.

    Raises
    ------
    InputError
        If a file or a setting cannot be used. Earlier output in `out` is then unchanged.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import load, run, simulate
    >>> people = simulate(300)
    >>> out = tempfile.mkdtemp()
    >>> summary = run(
    ...     people.y.join(people.X),
    ...     out,
    ...     models=["cox"],
    ...     validation={"folds": 2},
    ...     evaluation={"horizons": [15]},
    ...     compute={"workers": 1},
    ... )
    >>> load(f"{out}/model").name
    'cox'
    """
    settings = other_settings | given_groups(
        models=_named_models(models),
        cohort=cohort,
        files=files,
        validation=validation,
        evaluation=evaluation,
        questions=questions,
        report=report,
        compute=compute,
        seed=seed,
    )
    fitted = [f"*{name}" for name in settings.get("models") or [""]]  # `plain_cox` comes with `cox`
    folder = OutputFolder(local_path(out), has_predictions=True, fitted_models=fitted)
    # "__default__" is Kedro's name for the main pipeline.
    return _run_into(folder, "__default__", with_files(settings, cohort=data), env)


def evaluate_files(
    outcomes: File,
    risks: File,
    /,
    out: File,
    *,
    cohort: CohortSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    questions: AnalysisSettings | None = None,
    report: ReportSettings | None = None,
    compute: ComputeSettings | None = None,
    seed: int | None = None,
    **other_settings: Any,
) -> str:
    """Score a file of predicted risks from any model, and write a report.

    This is the command ``hazardformer evaluate``. For arrays in memory, use `evaluate` or
    `compare`.

    Parameters
    ----------
    outcomes : path
        A file with each person's id, time and event.
    risks : path
        A file with the columns ``id``, ``cause``, ``time`` and ``risk``. It may also have
        ``model``, for several models, and ``fold``, for cross-validated risks.
    out : path
        The folder for the report and the scores.
    cohort : dict, optional
        Which column of `outcomes` is which. The keys are the settings of `read_cohort`.
    evaluation : dict, optional
        As for `run`. The ``horizons`` must be times of the file of risks, and ``fold`` may name a
        column of `outcomes` that holds the folds of a cross-validation.
    questions : dict, optional
        ``thresholds``: risks at which to give sensitivity, specificity and predictive values.
    report, compute, seed : optional
        As for `run`.
    **other_settings
        Any other group of ``conf/base/parameters.yml``.

    Returns
    -------
    str
        The findings, and the path of the report.

    Raises
    ------
    InputError
        If the risks do not match the outcomes.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> import pandas as pd
    >>> from hazardformer import evaluate_files
    >>> folder = Path(tempfile.mkdtemp())
    >>> outcomes = pd.DataFrame({"id": [1, 2, 3, 4], "time": [1, 2, 3, 4], "event": [1, 1, 0, 0]})
    >>> risks = outcomes[["id"]].assign(cause=1, time=2, risk=[0.9, 0.6, 0.3, 0.2])
    >>> outcomes.to_csv(folder / "outcomes.csv", index=False)
    >>> risks.to_csv(folder / "risks.csv", index=False)
    >>> summary = evaluate_files(
    ...     folder / "outcomes.csv", folder / "risks.csv", folder / "out", compute={"workers": 1}
    ... )
    >>> pd.read_csv(folder / "out/metrics.csv").query("metric == 'auc'")["value"].tolist()
    [1.0]
    """
    if not (isinstance(outcomes, File) and isinstance(risks, File)):
        raise InputError("Give two files. To score what is in memory, use `evaluate` or `compare`.")
    settings = other_settings | given_groups(
        cohort=cohort,
        evaluation=evaluation,
        questions=questions,
        report=report,
        compute=compute,
        seed=seed,
    )
    settings = with_files(settings, cohort=outcomes, risks=risks)
    return _run_into(OutputFolder(local_path(out)), "evaluation", settings)


def validate(
    model: File,
    data: FileOrFrame,
    /,
    out: File,
    *,
    cohort: CohortSettings | None = None,
    files: FileSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    questions: AnalysisSettings | None = None,
    report: ReportSettings | None = None,
    compute: ComputeSettings | None = None,
    seed: int | None = None,
    **other_settings: Any,
) -> str:
    """Score a saved model on a new cohort (external validation), and write a report.

    This is the command ``hazardformer validate``.

    Parameters
    ----------
    model : path
        The folder of a saved model, or a store, whose model in use is then scored.
    data : path or DataFrame
        The new cohort, with its outcomes and the columns that the model was trained on.
    out : path
        The folder for the report, the scores and the predictions.
    cohort : dict, optional
        Which column is which. The keys are the settings of `read_cohort`.
    files : dict, optional
        ``visits``: the cohort's records or visits, if the model was trained with visits.
    questions : dict, optional
        Further analyses.

        - ``recalibrate``: whether to update the model for this cohort, as `recalibrate` does, and
          save the result in ``out/model``.
        - ``thresholds``: risks at which to give sensitivity, specificity and predictive values.
    evaluation, report, compute, seed : optional
        As for `run`.
    **other_settings
        Any other group of ``conf/base/parameters.yml``.

    Returns
    -------
    str
        The findings, and the path of the report.

    Raises
    ------
    InputError
        If the cohort lacks a column of the model, or has other causes.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> from hazardformer import CauseSpecificCox, simulate, validate
    >>> first, second = simulate(300, seed=1), simulate(300, seed=2)
    >>> folder = Path(tempfile.mkdtemp())
    >>> CauseSpecificCox().fit(first.X, first.y).save(folder / "model")
    >>> summary = validate(
    ...     folder / "model",
    ...     second.y.join(second.X),
    ...     folder / "out",
    ...     evaluation={"horizons": [15]},
    ...     compute={"workers": 1},
    ... )
    >>> (folder / "out/report.html").exists()
    True
    """
    settings = other_settings | given_groups(
        cohort=cohort,
        files=files,
        evaluation=evaluation,
        questions=questions,
        report=report,
        compute=compute,
        seed=seed,
    )
    recalibrate = isinstance(questions, Mapping) and bool(questions.get("recalibrate"))
    folder = OutputFolder(local_path(out), has_predictions=True, has_recalibrated_model=recalibrate)
    return _run_into(folder, "validation", with_files(settings, model=model, cohort=data))


def retrain(
    data: FileOrFrame,
    /,
    store: File,
    *,
    retraining: RetrainingSettings | None = None,
    cohort: CohortSettings | None = None,
    files: FileSettings | None = None,
    evaluation: EvaluationSettings | None = None,
    report: ReportSettings | None = None,
    compute: ComputeSettings | None = None,
    seed: int | None = None,
    **other_settings: Any,
) -> str:
    """Train a candidate model, keep it in a store, and put it in use if it is no worse.

    This is the command ``hazardformer retrain``. The store remembers the settings. One that you
    give replaces the store's, for later runs too.

    Parameters
    ----------
    data : path or DataFrame
        The whole cohort as it is now. Its ids must stay the same from one run to the next.
    store : path
        The folder of model versions. The first run creates it.
    retraining : dict, optional
        What is trained, and when it replaces the model in use.

        - ``model``: the kind of model, by default "transformer".
        - ``margin``: by what share (0.01) its integrated Brier score may be worse.
        - ``fewest_events``: how many events (30) the held-out people must have.
        - ``held_out_share``: the share of people (0.2) who never train a model. It is fixed when
          the store is created.
        - ``accept``: whether to train on a file that differs from the last one on purpose.
    cohort : dict, optional
        Which column is which. The keys are the settings of `read_cohort`.
    files : dict, optional
        ``visits``: the cohort's records or visits.
    evaluation, report, compute, seed : optional
        As for `run`.
    **other_settings
        The model's parameters under its name, such as ``cox={"penalty": 0}``, and any other group
        of ``conf/base/parameters.yml``.

    Returns
    -------
    str
        The decision with its reason, any drift, and the version that is now in use.

    Raises
    ------
    SuspectFile
        If the data look like a broken export. The model in use then stays.
    InputError
        If a file, a setting or the store cannot be used.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import retrain, simulate
    >>> people = simulate(300)
    >>> summary = retrain(
    ...     people.y.join(people.X).reset_index(),
    ...     tempfile.mkdtemp(),
    ...     retraining={"model": "cox"},
    ...     evaluation={"horizons": [15]},
    ...     compute={"workers": 1},
    ... )
    >>> summary.splitlines()[-1]
    'In use: version 1'
    """
    settings = other_settings | given_groups(
        retraining=retraining,
        cohort=cohort,
        files=files,
        evaluation=evaluation,
        report=report,
        compute=compute,
        seed=seed,
    )
    settings = with_remembered(local_path(store), settings)
    return run_pipeline("retraining", with_files(settings, cohort=data, store=store))


def _named_models(models: str | Sequence[str] | None) -> list[str] | None:
    """Return the setting `models`. None leaves that of the configuration, which lists all."""
    if models is None:
        return list(USUAL_MODELS)
    names = [models] if isinstance(models, str) else list(models)
    return None if "all" in names else names


def _run_into(
    folder: OutputFolder, pipeline: str, settings: dict[str, Any], env: str = "base"
) -> str:
    """Run a pipeline whose output is a folder with a report."""
    with folder.writing(inputs=settings["files"].values()) as places:
        summary = run_pipeline(pipeline, with_files(settings, **places), env)
    return f"{summary}\n\nReport: {folder.report}"
