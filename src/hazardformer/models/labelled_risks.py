"""The array that `predict` returns, which stays right when scikit-learn joins its folds."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from hazardformer.survival.outcomes import Cause, sort_causes


class LabelledRisks(np.ndarray):
    """Risks (people, causes) that know their `causes` and their `horizon`.

    `cross_val_predict` concatenates what each fold's model predicts, and asks the models nothing.
    But a fold may lack a rare cause, or have chosen another horizon. Only the arrays can tell.
    Any array that is computed from this one has no labels.
    """

    causes: list[Cause] | None = None
    horizon: float | None = None

    @classmethod
    def of(cls, risk: np.ndarray, causes: list[Cause], horizon: float) -> "LabelledRisks":
        labelled = np.asarray(risk).view(cls)
        labelled.causes = causes
        labelled.horizon = horizon
        return labelled

    def __array_function__(self, function: Callable, types: Any, args: Any, kwargs: Any) -> Any:
        joins_rows = function is np.concatenate and len(args) == 1 and not kwargs.get("axis")
        if joins_rows and all(getattr(part, "causes", None) for part in args[0]):
            args = (_with_the_same_causes(args[0]),)
        return super().__array_function__(function, types, args, kwargs)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce__(self) -> tuple:
        return LabelledRisks.of, (np.asarray(self), self.causes, self.horizon)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


def _with_the_same_causes(folds: Sequence[Any]) -> list[np.ndarray]:
    """Give a risk of 0 for a cause that a fold never saw, and warn of different horizons."""
    horizons = {fold.horizon for fold in folds}
    if len(horizons) > 1:
        warnings.warn(
            f"These risks have different horizons, from {min(horizons):g} to {max(horizons):g}, "
            "because each fold chose its own horizon. They cannot be compared. Give the model "
            f"one horizon, as in CauseSpecificCox(horizon={min(horizons):g}).",
            stacklevel=3,
        )
    causes = sort_causes({cause for fold in folds for cause in fold.causes})
    if all(fold.causes == folds[0].causes for fold in folds):
        causes = folds[0].causes
    widened = [np.zeros((len(fold), len(causes))) for fold in folds]
    for risk, fold in zip(widened, folds, strict=True):
        risk[:, [causes.index(cause) for cause in fold.causes]] = fold
    return widened
