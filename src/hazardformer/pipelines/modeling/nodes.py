from dataclasses import dataclass
from typing import Any

import pandas as pd

from hazardformer.common.errors import NotFitted
from hazardformer.common.jobs import Compute
from hazardformer.evaluation.times import Schedule
from hazardformer.models import RiskModel
from hazardformer.pipelines import saved_results
from hazardformer.pipelines.lineage import Lineage
from hazardformer.pipelines.saved_results import Partitions
from hazardformer.validation.further_analyses import plain_form
from hazardformer.validation.held_out import Fitted, SizeLimit, validate

LEFT_OUT = NotFitted("was not asked for when the models were fitted")


@dataclass(frozen=True)
class FitModel:
    """One kind of model. Its node is the method `run`, as kedro-viz shows no code of an object."""

    kind: type[RiskModel]

    def run(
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
        if not isinstance(fitted, NotFitted):
            lineage.add(**{name: parameters})
        return _saved(fitted, schedule, lineage)


@dataclass(frozen=True)
class FitCox(FitModel):
    """The node of Cox, which also fits its plain form, so that the two always belong together."""

    def run(  # type: ignore[override]
        self,
        cohort: Partitions,
        second: Partitions,
        folds: pd.DataFrame,
        parameters: dict[str, Any],
        models: list[str],
        skip_above: dict[str, SizeLimit | None],
        seed: int,
        compute: Compute,
    ) -> tuple[RiskModel | NotFitted, pd.DataFrame, RiskModel | NotFitted, pd.DataFrame]:
        """Return the final model and the folds' risks, and then the same of the plain form."""
        model, risks = super().run(
            cohort, second, folds, parameters, models, skip_above, seed, compute
        )
        lineage = Lineage(f"modeling.{self.kind.name}")
        lineage.take(risks)
        plain = model if isinstance(model, NotFitted) else plain_form(model)
        if isinstance(plain, NotFitted):
            return model, risks, plain, lineage.mark(saved_results.no_risks(plain))
        splits, schedule = saved_results.read_splits(cohort, second, folds, lineage)
        return model, risks, *_saved(validate(plain, splits, schedule, compute), schedule, lineage)


def _saved(
    fitted: Fitted | NotFitted, schedule: Schedule, lineage: Lineage
) -> tuple[RiskModel | NotFitted, pd.DataFrame]:
    if isinstance(fitted, NotFitted):
        return fitted, lineage.mark(saved_results.no_risks(fitted))
    return lineage.mark(fitted.model), lineage.mark(saved_results.risks_table(fitted, schedule))
