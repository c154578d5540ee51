from dataclasses import dataclass
from typing import Any

import pandas as pd

from hazardformer.common.errors import NotFitted
from hazardformer.common.jobs import Compute
from hazardformer.models import RiskModel
from hazardformer.pipelines import saved_results
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.saved_results import Partitions
from hazardformer.validation.held_out import SizeLimit, validate

LEFT_OUT = NotFitted("was not asked for when the models were fitted")


@dataclass(frozen=True)
class FitModel:
    """The node of one kind of model."""

    kind: type[RiskModel]

    @property
    def __wrapped__(self) -> type[RiskModel]:
        """The code that kedro-viz shows."""
        return self.kind

    def __call__(
        self,
        cohort: Partitions,
        second: Partitions,
        folds: pd.DataFrame,
        parameters: dict[str, Any],
        models: list[str],
        skip_above: dict[str, SizeLimit | None],
        seed: int,
        compute: Compute,
    ) -> tuple[RiskModel | NotFitted, pd.DataFrame]:
        """Return the final model, and the risks from the folds' models."""
        name = self.kind.name
        if name not in models:
            return LEFT_OUT, Lineage(f"modeling.{name}").mark(saved_results.no_risks(LEFT_OUT))
        lineage = Lineage(f"modeling.{name}", seed=seed)
        splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
        estimator = self.kind(**parameters).with_seed(seed)
        fitted = validate(estimator, splits, schedule, compute, skip_above.get(name))
        if isinstance(fitted, NotFitted):
            return fitted, lineage.mark(saved_results.no_risks(fitted))
        lineage.add(**{name: parameters})
        risks = saved_results.risks_table(fitted, schedule)
        return lineage.mark(fitted.model), lineage.mark(risks)
