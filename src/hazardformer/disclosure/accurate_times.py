"""The times for which an exported calculator may give risks.

Disclosure control interpolates the baseline where events are few, which moves the risks. They are
compared with the saved model's for likely people, and the page offers only times where all agree.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.common.errors import RangeWarning
from hazardformer.disclosure.shared_baseline import SharedBaseline
from hazardformer.disclosure.shared_equations import LARGEST_DIFFERENCE
from hazardformer.explanation.contrasts import multiples, round_step
from hazardformer.models.linear import LinearModel
from hazardformer.production.calculator.likely_values import DRAWS, drawn_values

_HORIZONS = 199  # a prime, so that they fall between the round times
_ENTRIES = 100


@dataclass(frozen=True)
class AccurateTimes:
    """A page offers these preset `horizons`, and any other from the `shortest` to the last of them.

    With delayed entry, a person's entry and horizon must both lie within the `span`.
    `difference` is the largest from the saved model's risks at all those times.
    """

    horizons: list[float]
    shortest: float
    span: tuple[float, float]
    difference: float


def accurate_times(model: LinearModel, table: SharedBaseline) -> AccurateTimes | None:
    """Return the times at which a baseline gives the model's risks, or None if they are too few."""
    last = max(model.horizons_)
    horizons = np.union1d(model.horizons_, np.linspace(0, last, _HORIZONS + 1)[1:])
    choose = _best_span if model.delayed_entry else _best_horizons
    return choose(model, table, horizons)


def _best_horizons(
    model: LinearModel, table: SharedBaseline, horizons: np.ndarray
) -> AccurateTimes | None:
    """Take the preset horizons at which all risks agree, and any long run up to the last."""
    (differences,) = _differences(model, table, horizons)
    is_wrong = differences > LARGEST_DIFFERENCE
    presets = np.intersect1d(model.horizons_, horizons[~is_wrong])
    if not len(presets):
        return None
    last = presets[-1]
    last_wrong = horizons[is_wrong & (horizons < last)].max(initial=0)
    shortest = last if last_wrong > last / 2 else last_wrong and horizons[horizons > last_wrong][0]
    is_offered = np.isin(horizons, presets) | ((shortest <= horizons) & (horizons <= last))
    return AccurateTimes(
        horizons=presets.tolist(),
        shortest=float(shortest),
        span=(table.first_time, table.last_time),
        difference=float(differences[is_offered].max()),
    )


def _best_span(
    model: LinearModel, table: SharedBaseline, horizons: np.ndarray
) -> AccurateTimes | None:
    """Take the longest span between round times in which all risks agree, if the horizons fit."""
    first, last = table.first_time, table.last_time
    step = round_step((last - first) / _ENTRIES)
    limits = np.union1d([first, last], multiples(step, first, last))
    differences = _differences(model, table, horizons, limits)
    differences[limits[:, None] + horizons > last] = 0  # the page gives no risk there
    # A risk counts against a span that holds its entry, and the last horizon tried before its own.
    reached = limits[:, None] + np.append(0, horizons[:-1])
    first_wrong = np.where(differences > LARGEST_DIFFERENCE, reached, last).min(axis=1)
    furthest = np.minimum.accumulate(first_wrong[::-1])[::-1]
    ends = limits[np.searchsorted(limits, furthest, side="right") - 1]
    best = np.argmax(ends - limits)
    if ends[best] - limits[best] < min(horizons[-1], last - first):
        return None
    return AccurateTimes(
        horizons=list(model.horizons_),
        shortest=0.0,
        span=(float(limits[best]), float(ends[best])),
        difference=float(differences[best:][reached[best:] < ends[best]].max()),
    )


def _differences(
    model: LinearModel,
    table: SharedBaseline,
    horizons: np.ndarray,
    entries: np.ndarray | None = None,
) -> np.ndarray:
    """Return the largest difference in any risk of any likely person: (entries, horizons)."""
    drawn = drawn_values(model.preprocessor_.covariates.columns, DRAWS)
    people = pd.DataFrame(drawn, range(DRAWS))
    smoothed = table.put_into(model)
    largest = []
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RangeWarning)
        for entry in [None] if entries is None else entries:
            own, moved = (
                fit.predict_risk(people, horizons, entry=entry) for fit in (model, smoothed)
            )
            largest.append(abs(own - moved).max(axis=(0, 1)))
    return np.array(largest)
