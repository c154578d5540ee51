"""The project's pipelines."""

from collections.abc import Sequence

from kedro.framework.project import settings
from kedro.pipeline import Pipeline

from hazardformer.common.errors import InputError
from hazardformer.models import RiskModel
from hazardformer.pipelines.assembly import create_pipelines
from hazardformer.pipelines.framework import Context


def register_pipelines(
    models: Sequence[type[RiskModel]] = (), features: Pipeline | None = None
) -> dict[str, Pipeline]:
    """Return the pipelines by name.

    Parameters
    ----------
    models : list of classes
        A project's own models, each of which gets a node beside the built-in ones.
    features : Pipeline, optional
        Nodes that run before the cohort is checked, and before predicting. They may read
        `cohort_table`, the cohort's file as a DataFrame, and must write `cohort_features`.

    Returns
    -------
    dict
        Each `Pipeline`, by the name that ``kedro run --pipelines`` takes.
    """
    if not issubclass(settings.CONTEXT_CLASS, Context):
        raise InputError(
            "This project was written by hazardformer 0.2.0, or lacks its settings. To upgrade it, "
            "run `hazardformer init NEW`, and copy NEW's conf/base/catalog.yml, conf/local/, "
            ".gitignore and src/hazardformer_project/settings.py over this project's. Your "
            "parameters, pipelines and data stay as they are."
        )
    return create_pipelines(models, features)
