from collections.abc import Mapping
from typing import Any

import pandas as pd

from hazardformer.common.jobs import Compute
from hazardformer.datasets.schema import Simulated, Study
from hazardformer.models import RiskModel
from hazardformer.pipelines.lineage import Lineage
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.study import Replicate, run_study


def repeat_simulation(
    checkpoints: Checkpoints,
    simulation: Simulated | None,
    study: Study,
    models: list[str],
    seed: int,
    compute: Compute,
    *,
    kinds: Mapping[str, type[RiskModel]],
    **parameters: dict[str, Any],
) -> pd.DataFrame:
    """Return every model's errors at each size and repeat: nothing, if there are no sizes."""
    lineage = Lineage("study.repeat_simulation")
    if simulation is None or not study.sizes:
        return lineage.mark(pd.DataFrame())
    lineage.add(study=study, seed=seed, models=models)
    estimators = {name: kinds[name](**parameters[name]).with_seed(seed) for name in models}
    for name, variant in study.variants.items():
        if variant.model in models:
            changed = parameters[variant.model] | variant.parameters
            estimators[name] = kinds[variant.model](**changed).with_seed(seed)
    jobs = [
        (Replicate(name, simulation.family, people, repeat, seed), estimator)
        for people in study.sizes
        for repeat in range(study.repeats)
        for name, estimator in estimators.items()
    ]
    lineage.add(**{name: parameters[name] for name in models})
    return lineage.mark(run_study(jobs, compute, checkpoints))
