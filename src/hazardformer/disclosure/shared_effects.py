"""What may be shared of hazard ratios and importance: nothing about a rare value or cause."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import pandas as pd

from hazardformer.common.privacy import is_small
from hazardformer.disclosure.rare_codes import NO_RARE_CODES, RareCodes
from hazardformer.disclosure.shared_counts import as_range, part_of_total
from hazardformer.explanation.cox_analysis import CoxAnalysis
from hazardformer.explanation.importance import Importance
from hazardformer.survival.outcomes import Cause


@dataclass(frozen=True)
class SharedEffects:
    """The tables of `Importance` and of `CoxAnalysis`, and the latter's `method` and `remarks`.

    `rare_covariates` have a value without a ratio, and `rare_causes` have no ratios at all.
    `complete_cases` says how many people were fitted, if some were left out.
    """

    importance: Importance
    hazard_ratios: pd.DataFrame
    subdistribution_ratios: pd.DataFrame
    schoenfeld: pd.DataFrame
    binned_residuals: pd.DataFrame
    remarks: list[tuple[Cause | None, str]]
    method: dict[str, int]
    complete_cases: str | None
    rare_covariates: list[str]
    rare_causes: list[Cause]


def share_effects(
    importance: Importance,
    cox: CoxAnalysis,
    smallest: int,
    incomplete: int | None = None,
    rare: RareCodes = NO_RARE_CODES,
    label: Callable[[str], str] = str,
) -> SharedEffects:
    """Leave out each row that rests on fewer people, or fewer events, than the smallest cell.

    `incomplete` is the number of people with a missing value, if the report shows it elsewhere.
    The remarks call each term by its `label`.
    """
    is_rare = cox.terms["people"] < smallest
    variables = cox.terms["variable"]
    rare_causes = cox.events["cause"][cox.events["events"] < smallest].tolist()
    left_out = {
        "term": set(cox.terms["term"][is_rare]),
        "variable": set(variables) - set(variables[~is_rare]),
        "cause": set(rare_causes),
    }

    def shared(table: pd.DataFrame) -> pd.DataFrame:
        table = rare.rows(table)
        for column in table.columns.intersection(list(left_out)):
            table = table[~table[column].isin(left_out[column])]
        return table[table["events"] >= smallest] if "events" in table else table

    remarks = shared(cox.remarks)
    method = dict(cox.method)
    fitted = method.pop("fitted")
    return SharedEffects(
        importance=replace(
            importance,
            importance=rare.rows(importance.importance),
            effects=_without_rare_values(rare.rows(importance.effects), smallest),
            curves=_without_rare_values(rare.rows(importance.curves), smallest),
        ),
        hazard_ratios=shared(cox.hazard_ratios),
        subdistribution_ratios=shared(cox.subdistribution_ratios),
        schoenfeld=shared(cox.schoenfeld),
        binned_residuals=shared(cox.binned),
        remarks=replace(cox, remarks=remarks.assign(term=remarks["term"].map(label))).sentences,
        method=method,
        complete_cases=_complete_cases(fitted, method["people"], incomplete, smallest),
        rare_covariates=rare.names(variables[is_rare]),
        rare_causes=rare_causes,
    )


def _complete_cases(fitted: int, people: int, incomplete: int | None, smallest: int) -> str | None:
    if fitted == people:
        return None
    left_out = people - fitted
    if left_out == incomplete or is_small([fitted, left_out], smallest).any():
        return part_of_total(fitted, people, smallest)
    # A new exact count could differ by a few people from a count of missing values.
    return as_range(fitted, smallest)


def _without_rare_values(table: pd.DataFrame, smallest: int) -> pd.DataFrame:
    if table.empty:
        return table
    return table[table["people"] >= smallest].drop(columns="people")
