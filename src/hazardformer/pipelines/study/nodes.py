import pandas as pd

from hazardformer.datasets.parameters import Settings
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.study import Trial, run_study


def repeat_simulation(checkpoints: Checkpoints, settings: Settings) -> pd.DataFrame:
    """Return every model's errors at each size and repeat: nothing, if there are no sizes."""
    if settings.simulation is None:
        return pd.DataFrame()
    jobs = [
        (
            Trial(name, settings.simulation.family, people, repeat, settings.seed),
            settings.estimator(name),
        )
        for people in settings.study.sizes
        for repeat in range(settings.study.repeats)
        for name in settings.models
    ]
    return run_study(jobs, settings.compute, checkpoints)
