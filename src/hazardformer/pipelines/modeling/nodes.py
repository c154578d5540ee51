from collections.abc import Callable

from hazardformer.cohort.preprocessor import TrainingSet
from hazardformer.cohort.splits import Splits
from hazardformer.evaluation.times import Schedule
from hazardformer.models import HazardModel
from hazardformer.models.validation import Fitted, validate
from hazardformer.parameters import Settings


def model_node(name: str) -> Callable:
    """Return the node function of one model."""

    def fit_model(
        training_sets: list[TrainingSet], splits: Splits, schedule: Schedule, settings: Settings
    ) -> tuple[Fitted | str, HazardModel | str]:
        """Return the validated result and the final model, or twice the reason for neither."""
        result: Fitted | str = "was not asked for"
        if name in settings.models:
            result = validate(
                settings.estimator(name), training_sets, splits, schedule, settings.compute, name
            )
        return result, result if isinstance(result, str) else result.model

    return fit_model
