"""What every way of starting a pipeline shares: the checks before it, and its runner."""

from collections.abc import Iterable, Mapping
from typing import Any

from kedro.io import CatalogProtocol
from kedro.pipeline import Pipeline
from kedro.runner import AbstractRunner, SequentialRunner, ThreadRunner

from hazardformer.common.jobs import Compute
from hazardformer.datasets.inputs import PathDataset
from hazardformer.datasets.schema import Settings, check_settings
from hazardformer.pipelines.modeling.nodes import FitModel

_NODE_THREADS = 32  # more than there are models; a thread only waits while workers fit


def checked_parameters(
    parameters: Mapping[str, Any], pipelines: Iterable[Pipeline]
) -> dict[str, Any]:
    """Check the settings, except for groups that belong to a project's own nodes."""
    nodes = [node for pipeline in pipelines for node in pipeline.nodes]
    owners = [getattr(node.func, "__self__", None) for node in nodes]
    models = {fit.kind.name: fit.kind for fit in owners if isinstance(fit, FitModel)}
    inputs = {name.split(".")[0] for node in nodes for name in node.inputs}

    def is_the_projects_own(group: str) -> bool:
        is_ours = group in Settings.model_fields or group in models
        return not is_ours and (f"params:{group}" in inputs or "parameters" in inputs)

    # A group that no node takes stays in, so that it is reported as a misspelling.
    ours = {group: value for group, value in parameters.items() if not is_the_projects_own(group)}
    return check_settings(ours, models)


def check_outputs(pipeline: Pipeline, catalog: CatalogProtocol) -> None:
    """Find out now whether an output cannot be saved."""
    for name in sorted(pipeline.all_outputs()):
        dataset = catalog.get(name)
        if isinstance(dataset, PathDataset):
            dataset.check()


def default_runner(compute: Compute) -> AbstractRunner:
    """Run nodes in threads if there are workers, so that all the models' fits can share them."""
    if compute.dask_address or compute.processes > 1:
        return ThreadRunner(max_workers=_NODE_THREADS)
    return SequentialRunner()
