"""Unpenalised Cox regression: hazard ratios, and tests of the assumptions that they rest on."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.common.errors import FitError, listed
from hazardformer.explanation.contrasts import contrast
from hazardformer.explanation.gaps import MOSTLY_EMPTY, enough_complete_cases, imputations
from hazardformer.explanation.hazard_ratios import Estimate, hazard_ratios
from hazardformer.explanation.schoenfeld import binned_residuals, schoenfeld_tests
from hazardformer.explanation.terms import code_terms
from hazardformer.preprocessing.preprocessor import prepare
from hazardformer.survival.censoring_tests import censoring_tests
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Cause, Outcomes
from hazardformer.survival.regression import Regression

Note = Callable[..., None]
_TABLES = ("hazard_ratios", "schoenfeld", "residuals", "binned", "subdistribution_ratios")
_MANY_LEVELS = 10


@dataclass(frozen=True)
class CoxAnalysis:
    """The result of `cox_analysis`.

    Attributes
    ----------
    hazard_ratios : DataFrame
        For each cause and term. `hazard_ratio` is for one of the user's units, or a level against
        its `reference`. `contrast_ratio` is for `high` against `low`, a round step apart.
    subdistribution_ratios : DataFrame
        The same from Fine and Gray's model. Empty with one cause, or with delayed entry.
    schoenfeld : DataFrame
        The score test of proportional hazards for each cause and variable, and `GLOBAL`.
    residuals : DataFrame
        The Schoenfeld residual of each event and term.
    censoring : DataFrame
        The score test of whether each variable predicts censoring.
    binned : DataFrame
        The scaled residuals' mean in up to eight periods of ten or more events, which estimates
        the log hazard ratio there.
    terms : DataFrame
        Each `term`, its `variable`, and the number of `people` that it rests on.
    events : DataFrame
        Each `cause`, and its `events` among the people fitted.
    remarks : DataFrame
        Each `note` of what was left out, with any `cause` and `term` that it is about.
    method : dict
        The `people` in the cohort and those `fitted`, the number of `imputations` and of
        `clusters` (0 without), and whether there were `weights` and delayed `entry`.
    notes : list of str
        The remarks as sentences.
    """

    hazard_ratios: pd.DataFrame
    subdistribution_ratios: pd.DataFrame
    schoenfeld: pd.DataFrame
    residuals: pd.DataFrame
    censoring: pd.DataFrame
    binned: pd.DataFrame
    terms: pd.DataFrame
    events: pd.DataFrame
    remarks: pd.DataFrame
    method: dict[str, int]

    @property
    def notes(self) -> list[str]:
        return [text if cause is None else f"Cause {cause}: {text}" for cause, text in self.said]

    @property
    def said(self) -> list[tuple[Cause | None, str]]:
        """Each sentence of the remarks, after its cause or None."""
        about: dict[tuple, list[str]] = {}
        for cause, note, term in self.remarks[["cause", "note", "term"]].to_numpy():
            about.setdefault((cause, note), []).append(term)
        return [
            (cause, f"{note}: {listed(terms)}." if any(terms) else f"{note}.")
            for (cause, note), terms in about.items()
        ]

    def for_sharing(self, smallest: int) -> "CoxAnalysis":
        """Leave out whatever rests on fewer people, and note the variables and causes concerned."""
        small = self.terms["people"] < smallest
        terms, variables = set(self.terms["term"][small]), self.terms["variable"]
        rare = self.events["cause"][self.events["events"] < smallest].tolist()
        hidden = {"term": terms, "variable": set(variables) - set(variables[~small]), "cause": rare}

        def shown(table: pd.DataFrame) -> pd.DataFrame:
            for column in table.columns.intersection(list(hidden)):
                table = table[~table[column].isin(hidden[column])]
            return table[table["events"] >= smallest] if "events" in table else table

        tables = {name: shown(getattr(self, name)) for name in (*_TABLES, "remarks")}
        note = f"No ratio is shown for a value that fewer than {smallest} people have, in"
        added: list[tuple] = [(None, note, name) for name in variables[small].unique()]
        added += [(cause, "there are too few events for hazard ratios", "") for cause in rare]
        tables["remarks"] = _remarks([*map(tuple, tables["remarks"].to_numpy()), *added])
        return replace(self, **tables)


def cox_analysis(
    X: Any, y: Any, visits: pd.DataFrame | None = None, landmark: float | None = None
) -> CoxAnalysis:
    """Fit one Cox model for each cause, with Efron's ties, under the design that `y` carries.

    Gaps are met by complete cases or, where those are too few, by multiple imputation.
    """
    training = prepare(X, y, visits, landmark)
    outcomes, encoder = training.outcomes, training.preprocessor.covariates
    table = encoder.table(encoder.tamed(training.inputs.values), pd.RangeIndex(len(outcomes)))
    censoring, people = censoring_tests(table, outcomes), len(table)
    remarks: list[tuple[Cause | None, str, str]] = []

    def note(text: str, terms: Iterable[str] = ("",), cause: Cause | None = None) -> None:
        remarks.extend((cause, text, term) for term in terms)

    wild = [column.name for column in encoder.columns if column.kind == "number" and column.wild]
    note("Values far apart from all others count as gaps, in", wild)
    varying = table.columns[table.nunique() > 1]
    contrasts = {name: contrast(table[name], outcomes.event) for name in varying}
    table, outcomes = _choose_people(table[varying], outcomes, note)
    x, terms = code_terms(table, outcomes.event, {name: contrasts[name] for name in table})
    redundant = terms.pop("redundant")
    note("Other terms determine these, which have no ratio", terms["term"][redundant])
    x, fitted = x[:, ~redundant], terms[~redundant].drop(columns="people").reset_index(drop=True)
    fills = imputations(x, fitted["variable"], outcomes) if np.isnan(x).any() else []
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in _TABLES}
    for code, cause in enumerate(outcomes.causes if len(fitted) else (), start=1):
        try:
            found = _analyse(x, fitted, fills, outcomes, code, partial(note, cause=cause))
        except FitError as error:
            note(f"there are no hazard ratios or Schoenfeld tests, as {error}", cause=cause)
            continue
        for name, part in found.items():
            parts[name] += [part.assign(cause=cause)[["cause", *part.columns]]] * bool(len(part))
    method = {
        "people": people,
        "fitted": len(outcomes),
        "imputations": len(fills),
        "clusters": 0 if outcomes.cluster is None else len(np.unique(outcomes.cluster)),
        "weights": outcomes.weight is not None,
        "entry": outcomes.entry is not None,
    }
    events = np.bincount(outcomes.event, minlength=len(outcomes.causes) + 1)[1:].tolist()
    return CoxAnalysis(
        **{
            name: pd.concat(own or [pd.DataFrame()], ignore_index=True)
            for name, own in parts.items()
        },
        censoring=censoring,
        terms=terms[["variable", "term", "people"]],
        events=pd.DataFrame({"cause": outcomes.causes, "events": events}, dtype=object),
        remarks=_remarks(remarks),
        method=method,
    )


def _remarks(rows: list[tuple]) -> pd.DataFrame:
    return pd.DataFrame(rows, columns=["cause", "note", "term"], dtype=object)


def _choose_people(
    table: pd.DataFrame, outcomes: Outcomes, note: Note
) -> tuple[pd.DataFrame, Outcomes]:
    """Keep the complete cases if they are enough, if need be without mostly empty columns."""
    if not enough_complete_cases(table, outcomes):
        empty = table.columns[table.isna().mean() > MOSTLY_EMPTY]
        note("The ratios are not adjusted for these, which are mostly empty", empty)
        table = table.drop(columns=empty)
        if not enough_complete_cases(table, outcomes):
            return table, outcomes
    complete = table.notna().all(axis=1).to_numpy()
    return table[complete], outcomes[complete]


def _choose_terms(terms: pd.DataFrame, events: int, note: Note) -> pd.DataFrame:
    """Leave out categories that are too wide for the events."""
    widths = terms["variable"].value_counts()
    for name, width in widths[widths > 1].items():
        if events <= len(terms) * (2 if width >= _MANY_LEVELS else 1):
            note("these have too many levels for so few events, and are left out", [name])
            terms = terms[terms["variable"] != name]
    if not 0 < len(terms) < events:
        raise FitError("it has too few events")
    return terms


def _analyse(
    x: np.ndarray,
    terms: pd.DataFrame,
    fills: list[np.ndarray],
    outcomes: Outcomes,
    cause: int,
    note: Note,
) -> dict[str, pd.DataFrame]:
    """Return one cause's ratios, and from the last imputation its tests and residuals."""
    case = outcomes.event == cause
    terms = _choose_terms(terms, case.sum(), note)
    if outcomes.cluster is not None and len(np.unique(outcomes.cluster[case])) < 2:
        raise FitError("all its events are in one cluster")
    ratios, fit, scale = _regress(PartialLikelihood, x, terms, fills, outcomes, cause)
    if ratios.empty:
        raise FitError("the covariates separate its events")
    infinite = terms["term"][~terms["term"].isin(ratios["term"])]
    note("these are adjusted for but not shown, as their ratio is 0 or infinite", infinite)
    tests, scale = schoenfeld_tests(fit, outcomes, ratios), scale[ratios.index]
    untested = tests["variable"][tests["p"].isna()].replace("GLOBAL", "all together")
    note("there are too few clusters for a Schoenfeld test of", untested)
    residuals = {
        "time": np.tile(fit.case_times, len(ratios)),
        "term": ratios["term"].to_numpy().repeat(case.sum()),
        "residual": (fit.schoenfeld_residuals[:, ratios.index] * scale).T.ravel(),
    }
    found = {
        "hazard_ratios": ratios,
        "schoenfeld": tests,
        "residuals": pd.DataFrame(residuals),
        "binned": binned_residuals(fit, outcomes, ratios, scale),
    }
    if len(outcomes.causes) > 1 and outcomes.entry is None:
        try:
            fine_gray = _regress(lambda z, o, c: Regression(z, o, True, True).likelihood(z, c), x, terms, fills, outcomes, cause)
            found["subdistribution_ratios"] = fine_gray[0]
        except FitError as error:
            note(f"there are no subdistribution ratios, as {error}")
    return found


def _regress(
    likelihood: type[PartialLikelihood],
    x: np.ndarray,
    terms: pd.DataFrame,
    fills: list[np.ndarray],
    outcomes: Outcomes,
    cause: int,
) -> tuple[pd.DataFrame, PartialLikelihood, np.ndarray]:
    """Return the finite ratios by their place in the fit, the last fit, and its terms' scales."""
    seen, case = pd.DataFrame(x[:, terms.index]), outcomes.event == cause
    # Imputed values would hide that all the cases share a term's lowest or highest value.
    finite = ((seen[case].max() > seen.min()) & (seen[case].min() < seen.max())).to_numpy(copy=True)
    scale, filled, gaps = seen.std().to_numpy(), x.copy(), np.isnan(x)
    estimates: list[Estimate] = []
    for fill in fills or [np.empty(0)]:
        filled[gaps] = fill
        scaled = filled[:, terms.index] / scale
        fit = likelihood(scaled, outcomes, cause)
        fit.maximise(start=finite * estimates[0].coefficient if estimates else None)
        finite &= ~fit.unbounded
        estimates.append(Estimate.of(fit, scaled, outcomes))
    terms = terms.reset_index(drop=True)
    ratios = hazard_ratios(estimates, scale, terms["per"].to_numpy())
    return terms[["term"]].join([ratios, terms.drop(columns="term")])[finite], fit, scale
