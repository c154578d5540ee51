"""The classes that `settings.py` gives to Kedro's framework.

They import the runner late, so that `kedro --help` does not wait for the models.
"""

from typing import Any

from kedro.framework.context import KedroContext
from kedro.framework.hooks import hook_impl
from kedro.framework.project import pipelines
from kedro.framework.session import KedroSession
from kedro.io import CatalogProtocol
from kedro.pipeline import Pipeline
from kedro.runner import AbstractRunner, SequentialRunner

from hazardformer.common.errors import InputError
from hazardformer.common.jobs import stoppable


class Context(KedroContext):
    """Checks every setting before any work starts."""

    @property
    def params(self) -> dict[str, Any]:
        from hazardformer.pipelines.runner import checked_parameters

        ours = checked_parameters(self.config_loader["parameters"], pipelines.values())
        return super().params | ours


class Session(KedroSession):
    """Runs independent nodes side by side, unless the user chose one worker or another runner."""

    def run(self, *args: Any, runner: AbstractRunner | None = None, **options: Any) -> Any:
        from hazardformer.pipelines.runner import default_runner

        if runner is None or type(runner) is SequentialRunner:
            runner = default_runner(self.load_context().params["compute"])
        with stoppable():
            return super().run(*args, runner=runner, **options)  # type: ignore[misc]


class Preflight:
    """Stops a run at once if it could not save an output, or if earlier nodes have not run."""

    @hook_impl
    def before_pipeline_run(self, pipeline: Pipeline, catalog: CatalogProtocol) -> None:
        from hazardformer.pipelines.runner import check_outputs

        check_outputs(pipeline, catalog)
        missing = {
            node.name
            for job in pipelines.values()
            for node in job.nodes
            for name in pipeline.inputs().intersection(node.outputs)
            if not catalog.exists(name)
        }
        if missing:
            raise InputError(
                "These nodes need the outputs of others, which have not run. Start there, with "
                f"`kedro run --from-nodes {','.join(sorted(missing))}`."
            )
