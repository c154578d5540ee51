from collections.abc import Callable

from hazardformer.cohort.splits import Splits
from hazardformer.common.jobs import Pending
from hazardformer.datasets.parameters import Settings
from hazardformer.evaluation.times import Schedule
from hazardformer.preprocessing.preprocessor import TrainingSet
from hazardformer.validation.held_out import Fitted, validate


def model_node(name: str) -> Callable:
    """Return the node function of one model."""

    def fit_model(
        training_sets: list[TrainingSet], splits: Splits, schedule: Schedule, settings: Settings
    ) -> Pending[Fitted | str] | str:
        """Start the model's fits, so that no core waits between models, or say why not."""
        if name not in settings.models:
            return "was not asked for"
        return settings.too_large_for(name, training_sets[-1]) or validate(
            settings.estimator(name), training_sets, splits, schedule, settings.compute, name
        )

    return fit_model
