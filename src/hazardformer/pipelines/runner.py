"""What every way of starting a pipeline shares: the checks before it, and its runner."""

from collections.abc import Iterable, Mapping
from typing import Any

from kedro.io import CatalogProtocol
from kedro.pipeline import Pipeline
from kedro.runner import AbstractRunner, SequentialRunner, ThreadRunner

from hazardformer.common.jobs import Compute
from hazardformer.datasets.inputs import PathDataset
from hazardformer.datasets.parameters import Settings, check_settings
from hazardformer.pipelines.modeling.nodes import FitModel


def checked_parameters(
    parameters: Mapping[str, Any], pipelines: Iterable[Pipeline]
) -> dict[str, Any]:
    """Check our settings. Any other group must be one that a project's own node takes."""
    nodes = [node for pipeline in pipelines for node in pipeline.nodes]
    models = {n.func.kind.name: n.func.kind for n in nodes if isinstance(n.func, FitModel)}
    taken = {name.split(".")[0] for node in nodes for name in node.inputs}
    ours = {
        group: value
        for group, value in parameters.items()
        if group in {*Settings.model_fields, *models}
        or not taken & {f"params:{group}", "parameters"}
    }
    return check_settings(ours, models)


def check_outputs(pipeline: Pipeline, catalog: CatalogProtocol) -> None:
    """Find out now whether an output cannot be saved."""
    for name in sorted(pipeline.all_outputs()):
        if isinstance(dataset := catalog.get(name), PathDataset):
            dataset.check()


def default_runner(compute: Compute) -> AbstractRunner:
    """A model's node waits while workers fit. In threads, all models keep the workers busy."""
    if compute.dask_address or compute.processes > 1:
        return ThreadRunner(max_workers=32)
    return SequentialRunner()
