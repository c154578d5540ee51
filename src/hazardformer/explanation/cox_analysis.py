"""Unpenalised Cox regression: hazard ratios, and tests of the assumptions that they rest on."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import FitError, listed
from hazardformer.explanation.design import RegressionDesign, Remarks, covariate_table
from hazardformer.explanation.hazard_ratios import CauseRegression, PooledRegression
from hazardformer.explanation.schoenfeld import binned_residuals, residual_table, schoenfeld_tests
from hazardformer.explanation.transition_ratios import (
    fit_transitions,
    seen_events,
    transition_terms,
)
from hazardformer.preprocessing.training_set import TrainingSet, prepare
from hazardformer.survival.censoring_tests import censoring_tests
from hazardformer.survival.cox import PartialLikelihood
from hazardformer.survival.outcomes import Cause
from hazardformer.survival.regression import Regression

_TABLES = ("hazard_ratios", "schoenfeld", "residuals", "binned", "subdistribution_ratios")
# A larger history goes without slopes: they would double the terms, and are often missing.
_MANY_SUMMARIES = 30


@dataclass(frozen=True)
class CoxAnalysis:
    """The result of `cox_analysis`.

    Attributes
    ----------
    hazard_ratios : DataFrame
        For each cause and term. `hazard_ratio` is for one of the user's units, or a level against
        its `reference`. `contrast_ratio` is for `high` against `low`, a round step apart. Where an
        effect is `nonlinear`, by the test `p_nonlinear`, both hold between those values only.
        In a panel, `cause` also has death after each illness, as in "death after dementia". The
        subdistribution ratios and the Schoenfeld tables are then empty.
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
        Each `cause`, and its `events` among the people fitted. A panel's are as diagnosed.
    remarks : DataFrame
        Each `note` of what was left out, with any `cause` and `term` that it is about.
    method : dict
        The `people` in the cohort and those `fitted`, the number of `imputations` and of
        `clusters` (0 without), and whether there were `weights`, delayed `entry`, `splines`,
        `firth`'s penalty, the `grouped` likelihood of waves, that of a `panel`, and
        `censoring_strata` for Fine and Gray's weights.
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
        """The remarks as sentences."""
        return [
            text if cause is None else f"Cause {cause}: {text}" for cause, text in self.sentences
        ]

    @property
    def sentences(self) -> list[tuple[Cause | None, str]]:
        """Each sentence of the remarks, after its cause or None."""
        about: dict[tuple, list[str]] = {}
        for cause, note, term in self.remarks[["cause", "note", "term"]].to_numpy():
            about.setdefault((cause, note), []).append(term)
        return [
            (cause, f"{note}: {listed(terms)}." if any(terms) else f"{note}.")
            for (cause, note), terms in about.items()
        ]


def cox_analysis(
    X: Any,
    y: Any,
    visits: pd.DataFrame | None = None,
    landmark: float | None = None,
    *,
    textbook: bool = False,
) -> CoxAnalysis:
    """Estimate each cause's hazard ratios, and test whether its hazards are proportional.

    The hazard of cause k, for someone with covariates x, is modelled as::

        h_k(t | x) = h_k0(t) exp(f_k1(x_1) + ... + f_kp(x_p))

    The f of a continuous covariate is a restricted cubic spline, as far as the events allow, so
    that a curved confounder leaves no bias in the other ratios. Fine and Gray's model has the same
    terms. The likelihood is Cox's with Efron's ties, or the exact grouped one for times in waves.
    With few events for each term, it has Firth's penalty. Weights and clusters get robust limits.

    A panel, whose illnesses are seen only at visits, gets the illness-death likelihood with spline
    baselines. It gives the ratios of each onset, of death when well, and of death when ill.

    People with a missing value are left out if enough others remain, and otherwise the values are
    imputed. The ratios assume proportional hazards, no interactions, and censoring that is
    independent given the covariates.

    Of a history, only the basic summaries enter: last values, whether each common code was ever
    recorded, and slopes if there are few codes. A summary that was chosen for its effect would have
    a biased ratio, and several summaries of one code would share that code's effect.

    Parameters
    ----------
    X, y, visits, landmark
        The cohort, as for `RiskModel.fit`. `y` may have `entry`, `weight` and `cluster`.
    textbook : bool
        Fit as R's `coxph` and `crr` do, to compare with them: each number enters as given and as
        a straight line, with no correction for few events or for censoring that depends on the
        covariates, and robust errors are the plain sandwich's.

    Returns
    -------
    CoxAnalysis
        The tables `hazard_ratios`, `subdistribution_ratios` and `schoenfeld`, and `notes` of what
        was left out or changed.

    References
    ----------
    Cox (1972). Regression models and life-tables. Journal of the Royal Statistical Society B 34,
    187-220.

    Harrell (2015). Regression Modeling Strategies, second edition. Springer.

    Grambsch and Therneau (1994). Proportional hazards tests and diagnostics based on weighted
    residuals. Biometrika 81, 515-526.

    Examples
    --------
    >>> import numpy as np
    >>> from hazardformer import cox_analysis
    >>> random = np.random.default_rng(0)
    >>> treated = random.integers(0, 2, 5000)
    >>> time = random.exponential(1 / 2**treated)  # the true ratio is 2
    >>> y = {"time": time.clip(max=1), "event": time < 1}
    >>> found = cox_analysis({"treated": treated}, y)
    >>> found.hazard_ratios[["term", "hazard_ratio", "lower", "upper"]].round(1)
          term  hazard_ratio  lower  upper
    0  treated           2.0    1.9    2.1
    """
    return _analyse(prepare(X, y, visits, landmark, screen=False), textbook)


def analyse_cohort(cohort: Cohort) -> CoxAnalysis:
    """As `cox_analysis`, where every column of X is a covariate, even one called `time`."""
    X = cohort.X
    training = prepare(
        X, cohort.y, cohort.visits, cohort.landmark, covariates=X.columns, screen=False
    )
    return _analyse(training, textbook=False)


def _analyse(training: TrainingSet, textbook: bool) -> CoxAnalysis:
    table = covariate_table(training, textbook)
    summaries = training.preprocessor.summaries
    if len(summaries) > _MANY_SUMMARIES:
        table = table[
            table.columns.difference([s.name for s in summaries if s.kind == "slope"], sort=False)
        ]
    remarks = Remarks()
    design = RegressionDesign.of(training, table, textbook, remarks)
    outcomes = design.outcomes
    analyses = (_CauseAnalyses if outcomes.panel is None else _PanelAnalyses)(
        design, textbook, remarks
    )
    parts: dict[str, list[pd.DataFrame]] = {name: [] for name in _TABLES}
    for cause, tables in analyses.by_cause() if len(design.terms) else ():
        for name, part in tables.items():
            if len(part):
                parts[name].append(part.assign(cause=cause)[["cause", *part.columns]])

    method = {
        "people": len(table),
        "fitted": len(outcomes),
        "imputations": len(design.imputed),
        "clusters": 0 if outcomes.cluster is None else len(np.unique(outcomes.cluster)),
        "weights": outcomes.weight is not None,
        "entry": outcomes.entry is not None,
        "splines": any(design.splines.values()),
        "panel": outcomes.panel is not None,
    } | analyses.method
    events = {cause: int(cases.sum()) for cause, cases in seen_events(outcomes).items()}
    return CoxAnalysis(
        **{name: pd.concat(parts[name] or [pd.DataFrame()], ignore_index=True) for name in _TABLES},
        censoring=censoring_tests(covariate_table(training), training.outcomes),
        terms=design.listed[["variable", "term", "people"]],
        events=pd.DataFrame({"cause": list(events), "events": list(events.values())}, dtype=object),
        remarks=remarks.table(),
        method=method,
    )


def _remark_on_ratios(
    fitted: PooledRegression, ratios: pd.DataFrame, cause: Cause, remarks: Remarks
) -> None:
    names = fitted.terms["term"]
    note = "these are adjusted for but not shown, as their ratio is 0 or infinite"
    remarks.add(note, names[~names.isin(ratios["term"])].unique(), cause)
    note = "these have a nonlinear effect, so their ratio holds only for the two values shown"
    remarks.add(note, ratios["term"][ratios["nonlinear"]], cause)


class _PanelAnalyses:
    """Makes the table of each transition of a panel, and adds to the remarks."""

    def __init__(self, design: RegressionDesign, textbook: bool, remarks: Remarks) -> None:
        self._design = design
        self._remarks = remarks
        self.method = dict.fromkeys(["firth", "grouped", "censoring_strata"], False)

    def by_cause(self) -> Iterator[tuple[Cause, dict[str, pd.DataFrame]]]:
        """Yield each transition that has ratios, and its tables."""
        remarks = self._remarks
        try:
            fitted = fit_transitions(self._design, transition_terms(self._design, remarks))
        except FitError as error:
            remarks.add(f"There are no hazard ratios, as {error}")
            return
        remarks.add("Onsets are not seen, so there are no Schoenfeld tests or Fine-Gray ratios")
        for caution in self._design.outcomes.cautions:
            remarks.add(caution.removesuffix("."))
        if self._design.imputed:
            remarks.add(
                "Missing values were imputed from the outcomes as diagnosed, which can move the "
                "ratios of their covariates towards 1"
            )
        for label, own in fitted.items():
            ratios = own.ratios()
            _remark_on_ratios(own, ratios, label, remarks)
            if own.few_events:
                note = (
                    "there are fewer than ten events for each term, so ratios may be too far from 1"
                )
                remarks.add(note, cause=label)
            yield label, {"hazard_ratios": ratios}


class _CauseAnalyses:
    """Makes each cause's tables from one design, and adds to the remarks."""

    def __init__(self, design: RegressionDesign, textbook: bool, remarks: Remarks) -> None:
        self._design = design
        self._textbook = textbook
        self._remarks = remarks
        x = next(design.completed())
        outcomes = design.outcomes
        self.cox = Regression(x, outcomes, textbook=textbook)
        self.used_firth = False
        self.fine_gray = None
        if len(outcomes.causes) > 1 and outcomes.entry is None:
            self.fine_gray = Regression(
                x, outcomes, subdistribution=True, textbook=textbook, marginal_censoring=textbook
            )

    @property
    def method(self) -> dict[str, bool]:
        """What the fits so far have used."""
        fine_gray = self.fine_gray
        return {
            "firth": bool(self.used_firth),
            "grouped": self.cox.grouped,
            "censoring_strata": fine_gray is not None and bool(fine_gray.censoring_strata.any()),
        }

    def by_cause(self) -> Iterator[tuple[Cause, dict[str, pd.DataFrame]]]:
        """Yield each cause that has ratios, and its tables."""
        for code, cause in enumerate(self._design.outcomes.causes, start=1):
            try:
                yield cause, self.tables(code)
            except FitError as error:
                note = f"there are no hazard ratios or Schoenfeld tests, as {error}"
                self._remarks.add(note, cause=cause)

    def tables(self, code: int) -> dict[str, pd.DataFrame]:
        """Return the tables of the cause with this code."""
        cause = self._design.outcomes.causes[code - 1]
        terms = self._design.terms_for(code, self._remarks)
        fitted = CauseRegression(self._design, terms, self.cox, code, self._textbook)
        ratios = fitted.ratios()
        if ratios.empty:
            raise FitError("the covariates separate its events")
        self.used_firth |= fitted.has_firth_penalty
        self._remark_on(fitted, ratios, cause)
        tables = {"hazard_ratios": ratios, **self._proportionality(fitted, ratios, code)}
        if self.fine_gray is not None:
            try:
                direct = CauseRegression(self._design, terms, self.fine_gray, code, self._textbook)
                tables["subdistribution_ratios"] = direct.ratios()
            except FitError as error:
                self._remarks.add(f"there are no subdistribution ratios, as {error}", cause=cause)
        return tables

    def _remark_on(self, fitted: CauseRegression, ratios: pd.DataFrame, cause: Cause) -> None:
        _remark_on_ratios(fitted, ratios, cause, self._remarks)
        if fitted.few_events:
            note = "there are fewer than ten events for each term, so the intervals are widened"
            if fitted.has_firth_penalty:
                note += ", and the ratios have Firth's correction"
            self._remarks.add(note, cause=cause)

    def _proportionality(
        self, fitted: CauseRegression, ratios: pd.DataFrame, code: int
    ) -> dict[str, pd.DataFrame]:
        """Return the Schoenfeld tests and residuals, from the last imputation."""
        outcomes = self._design.outcomes
        fit = fitted.fit
        if not isinstance(fit, PartialLikelihood):  # the residuals are those of Cox's likelihood
            fit = PartialLikelihood(fitted.x, outcomes, code)
            fit.maximise()
        tests = schoenfeld_tests(fit, outcomes, ratios)
        untested = tests["variable"][tests["p"].isna()].replace("GLOBAL", "all together")
        note = "there are too few clusters for a Schoenfeld test of"
        self._remarks.add(note, untested, outcomes.causes[code - 1])
        scale = fitted.scale[ratios.index]
        return {
            "schoenfeld": tests,
            "residuals": residual_table(fit, ratios, scale),
            "binned": binned_residuals(fit, outcomes, ratios, scale),
        }
