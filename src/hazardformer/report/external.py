"""The sections that only the validation of a saved model has."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import ndtri

from hazardformer.common.cells import interval, joined, percent, value
from hazardformer.common.labels import Wording, model_name
from hazardformer.common.privacy import to_hide
from hazardformer.evaluation.verdict import FEWEST_EVENTS, paired_verdict
from hazardformer.preprocessing.encoder import Category, Number
from hazardformer.report import methods, verdict
from hazardformer.report.characteristics import covariates_of, quartiles
from hazardformer.report.masking import HIDDEN, events_by, scored_people, why_hidden
from hazardformer.report.page import Part, Section, Table, Text
from hazardformer.report.score_tables import EMPTY
from hazardformer.survival.outcomes import Outcomes
from hazardformer.validation.external import RECALIBRATED, External

_LARGE = 0.25  # a standardised difference
_SLIGHT = 0.05  # a ratio's distance from 1
_OFF = {
    "oe_ratio": ("observed over expected", "too high", "too low"),
    "calibration_slope": ("a slope of", "too extreme", "too alike"),
}


def conclusion(found: External, wording: Wording) -> Section:
    """Say whether the model's risks hold here, and whether recalibration helps."""
    assessment, faults = found.assessment, list(_miscalibration(found, wording))
    last = assessment.horizons[-1]
    events = max(events_by(assessment, cause, last) for cause in assessment.risks.causes)
    if events < FEWEST_EVENTS:
        lead, why = "There are too few events to judge the saved model.", ""
    elif faults:
        lead = "The saved model is miscalibrated in this cohort."
        why = f"By {wording.time(last)}, its risks are {'; '.join(faults)}."
        why += " The option --recalibrate updates them." * (found.recalibrated is None)
    else:
        lead = "The saved model is not shown to be miscalibrated in this cohort."
        why = (
            f"By {wording.time(last)}, no cause's level or slope is off by more than "
            f"{_SLIGHT:.0%} and by more than chance explains. The intervals show what is left open."
        )
    parts: list[Part] = [Text(why, "finding", lead)]
    first = found.model.name
    if found.recalibrated:
        change = paired_verdict(
            assessment.scores, RECALIBRATED, found.model.name, assessment.options.margin
        )
        helps = change.finding == "better" or (faults and change.change < 0)
        first = RECALIBRATED if helps else first
        evidence = f"The prediction error after recalibration is {change.difference}."
        if helps and not faults:
            evidence += " That is over all times, whereas the next finding is about the last."
        parts.insert(
            0,
            Text(
                f"{evidence} The recalibrated model is in model/{' all the same' * (not helps)}.",
                "finding",
                "Use the recalibrated model here."
                if helps
                else "Keep the saved model: recalibration is not shown to help.",
            ),
        )
    parts += [
        verdict.censoring(assessment),
        verdict.at_a_glance(assessment, list(assessment.risks.by_model), wording),
        verdict.ranking(
            assessment,
            wording,
            first if found.recalibrated else None,
            found.model.name if found.recalibrated else None,
        ),
        _update(found, wording),
    ]
    return Section("Verdict", parts)


def _miscalibration(found: External, wording: Wording) -> Iterator[str]:
    """Name each level and slope at the last horizon that is off 1, with Bonferroni's correction."""
    assessment, last = found.assessment, found.assessment.horizons[-1]
    rows = assessment.scores.metrics.query("model == @found.model.name and time == @last")
    rows = rows[rows["metric"].isin(list(_OFF))]
    for row in rows.itertuples():
        off = abs(row.value - 1)
        clear = off > max(_SLIGHT, row.se * ndtri(1 - 0.025 / len(rows)))
        if clear and events_by(assessment, row.cause, last) >= FEWEST_EVENTS:
            metric, *sides = _OFF[row.metric]
            size = interval(row.value, row.lower, row.upper, style=".2f")
            yield f"{sides[row.value > 1]} for {wording.cause(row.cause)}, with {metric} {size}"


def _update(found: External, wording: Wording) -> Table | None:
    if not (found.recalibrated and (update := found.recalibrated.calibration_)):
        return None
    data = pd.DataFrame(
        {"cause": found.model.causes_, "level": update.levels, "slope": update.slopes}
    )
    shown = data.assign(cause=data["cause"].map(wording.title)).rename(columns=str.capitalize)
    note = "A level of 0 and a slope of 1 would change nothing. The methods give the formula."
    return Table("recalibration", "The recalibration of each cause", shown, note, data)


def differences(found: External, wording: Wording) -> Section:
    """Compare these people with what the model remembers of its training."""
    model, people, smallest = found.model, found.people.at_landmark(), wording.smallest_cell
    encoder, outcomes = model.preprocessor_.covariates, Outcomes.from_frame(people.y, model.causes_)
    table, columns, rows = covariates_of(people, model.preprocessor_), encoder.columns, []
    for column in sorted((c for c in columns if c.name in table), key=lambda c: c.name.casefold()):
        own = table[column.name]
        rows += _compared(column, own, outcomes, smallest)
        if column.missing is not None and (column.missing or own.hasnans):
            rows += _shares(
                [f"{column.name} missing"], [column.missing], own.notna(), outcomes, smallest
            )
    data = pd.DataFrame(rows, columns=["covariate", "training", "here", "standardised_difference"])
    size = data["standardised_difference"].astype(float)
    shown = data.assign(standardised_difference=size.map(_signed))
    shown.columns = ["Covariate", "In training", "Here", "Standardised difference"]
    large = data["covariate"][
        size.abs().sort_values(ascending=False).loc[lambda s: s > _LARGE].index
    ]
    trained = model.provenance_.rows
    opening = f"The model was trained on {trained:,} rows. " if trained else ""
    opening += (
        f"The people here differ most in {joined(large, 6)}."
        if len(large)
        else f"No covariate differs by more than {_LARGE} standard deviations."
    )
    note = (
        "Median (quartiles), or percent among those with a value. The difference is that of the "
        "means, in standard deviations, and for a skewed number after the model's transformation."
    )
    note += f" {why_hidden(smallest)}" * bool(shown.eq(HIDDEN).any(axis=None))
    caption = "The covariates in training and here"
    parts: list[Part] = [Text(opening), Table("cohort_differences", caption, shown, note, data)]
    return Section("How the two cohorts differ", parts)


def _compared(
    column: Number | Category, own: pd.Series, outcomes: Outcomes, smallest: int
) -> list[tuple]:
    known = own.notna().to_numpy()
    if not known.any():
        return []
    if column.kind == "category":
        labels = [f"{column.name} = {level}" for level in column.levels]
        rows = _shares(labels, column.shares, own.cat.codes[known], outcomes[known], smallest)
        return rows[len(rows) == 2 :]
    if column.binary:
        share, lower = column.mean / (2 * column.sd), own[known] != column.high
        label = f"{column.name} = {value(column.high)}"
        return _shares([label], [share], lower, outcomes[known], smallest)
    low, median, high = map(value, column.quartiles or [column.fill] * 3)
    here = quartiles(own, known, outcomes, smallest)
    shift = np.average(
        column.encode(own.to_numpy()[known], False)[0], weights=outcomes.weights[known]
    )
    then = f"{median} ({low} to {high})" if column.quartiles else median
    return [(column.name, then, here, None if here == HIDDEN else shift)]


def _shares(
    labels: list[str], before: list[float], codes: pd.Series, outcomes: Outcomes, smallest: int
) -> list[tuple]:
    """Compare the share of each code, from 0, with that of training."""
    size, weights = len(labels) + 1, outcomes.weights
    hidden = to_hide(np.bincount(codes, minlength=size), smallest)
    now = np.bincount(codes, weights, size) / weights.sum()
    rows = []
    for label, then, share, hide in zip(labels, before, now, hidden, strict=False):
        spread = np.sqrt((then * (1 - then) + share * (1 - share)) / 2)
        shift = (share - then) / spread if spread and not hide else None
        rows.append((label, f"{then:.0%}", HIDDEN if hide else percent(share), shift))
    return rows


def _signed(difference: float) -> str:
    return EMPTY if np.isnan(difference) else interval(difference, np.nan, np.nan, style="+.2f")


def paragraphs(found: External, wording: Wording) -> Iterator[Text]:
    """Say which model was validated, on whom, and how it was updated."""
    model, people, assessment = found.model, found.people, found.assessment
    names = [column.name for column in model.preprocessor_.columns]
    yield methods.outcomes(people, model.causes_, assessment.horizons, wording)
    yield methods.design(people, fitted=False)
    yield methods.paragraph(
        "External validation",
        "9a 11 12g 16 20c 21",
        f"A saved model was applied unchanged to {len(assessment.y):,} people.",
        methods.events(scored_people(assessment), model.causes_, assessment.horizons[-1], wording),
        f"Its predictors were {joined(names, 30)}." * bool(names),
        model.preprocessor_.covariates.describe(),
        f"{model_name(model.name)}: {model.describe()}",
        "It had been recalibrated before." * (model.calibration_ is not None),
    )
    if found.recalibrated and found.splits:
        yield methods.paragraph(
            "Updating",
            "12f 24",
            "Each cause's odds o in each step of time were updated by multinomial logistic "
            "regression, to log o' = log c + level + slope (log o - log c), where c is the "
            "cohort's typical odds in that step.",
            "The level could vary over time where the BIC preferred it.",
            f"The update was scored by {found.splits.description}, and then fitted to everyone.",
        )
