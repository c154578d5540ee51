"""Whether a new file continues the last one: the same people, with the values that they had."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pydantic import BaseModel

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.errors import InputError
from hazardformer.evaluation.scores import compare
from hazardformer.io.text import name_key
from hazardformer.models import RiskModel
from hazardformer.production.drift import Profile, rounded
from hazardformer.production.holdout import id_hashes
from hazardformer.production.sketch import Sketch
from hazardformer.validation.held_out import held_out_risks

_MOST_GONE = 0.2  # of the people seen before
_FEWEST_GONE = 10
_OTHER_UNIT = 2  # the least factor between two units of time
_SHORTER = 0.9  # of the mean follow-up
_MUCH_LONGER = 1.5  # follow-up, over which people age so that the earlier rate tells nothing
_SURGE = 10  # times the earlier rate of events
_MOST_FAILING = 2 / 3  # of the event-free, unless the earlier rate explains a third of that
_SHIFTED = 0.25  # of the population stability index


@dataclass(frozen=True)
class Fault:
    """A sentence on what has changed, and whether models of the two files differ `in_time`."""

    words: str
    in_time: bool = False


class Sketches(BaseModel):
    """What a store keeps of a file to know it again. Times are means since entry."""

    columns: dict[str, Sketch]
    design: dict[str, Sketch]
    causes: dict[str, Sketch]
    events: int
    follow_up: float
    time_to_event: float

    @classmethod
    def of(cls, cohort: Cohort, hashes: np.ndarray, salt: int, smallest: int) -> Self:
        def sketches(table: pd.DataFrame) -> dict[str, Sketch]:
            made = {str(n): Sketch.of(c, f"{salt} {n}", smallest) for n, c in table.items()}
            return {name: sketch for name, sketch in made.items() if sketch}

        time, event = _followed(cohort)
        return cls(
            columns=sketches(_baseline(cohort).set_axis(hashes)),
            design=sketches(_design(cohort).set_axis(hashes)),
            causes=sketches(_event_times(cohort).set_axis(hashes)),
            events=int(rounded(event.sum(), smallest)),
            follow_up=float(f"{time.mean():.4g}"),
            time_to_event=float(f"{time[event].mean():.2g}") if event.sum() >= smallest else 0,
        )

    def faults(self, seen: Cohort, hashes: np.ndarray, stayed: float) -> list[Fault]:
        """Compare the people `seen` before, who are the share `stayed` of those sketched."""
        faults, now = [], _baseline(seen).set_axis(hashes).rename(columns=name_key)
        for name, sketch in self.columns.items():
            column = now.get(name_key(name), pd.Series(np.nan, hashes))
            if not _is_wanted(name, seen):
                continue
            if column.count() < sketch.count * stayed / 2:
                faults.append(_emptied(name))
            elif lost := sketch.lost(column, stayed):
                faults.append(Fault(f"Column {name!r} has changed or emptied for {_about(lost)}."))
        for name, column in _design(seen).set_axis(hashes).items():
            if name in self.design and (lost := self.design[name].lost(column, stayed)):
                faults.append(Fault(f"The {name} has changed for {_about(lost)}.", name == "entry"))
        return faults + self._in_outcomes(seen, hashes, stayed)

    def _in_outcomes(self, seen: Cohort, hashes: np.ndarray, stayed: float) -> list[Fault]:
        time, event = _followed(seen)
        times, nobody = _event_times(seen).set_axis(hashes), pd.Series(np.nan, hashes)
        lost = {c: sketch.lost(times.get(c, nobody), stayed) for c, sketch in self.causes.items()}
        ratio = time[event].mean() / self.time_to_event if event.any() and self.time_to_event else 1
        if any(lost.values()) and not 1 / _OTHER_UNIT < ratio < _OTHER_UNIT:
            words = f"The unit of time seems to have changed: times are {ratio:.2g} times as long."
            return [Fault(words, in_time=True)]
        faults = [
            Fault(f"About {share:.0%} of the past events of cause {cause} have changed or gone.")
            for cause, share in lost.items()
            if share
        ]
        faults += [
            Fault(f"People with an event of cause {cause} are gone far more often than others.")
            for cause, sketch in self.causes.items()
            if not lost[cause]
            and _left_selectively(sketch.count, times.get(cause, nobody).count(), len(seen), stayed)
        ]
        # Follow-up only grows, and new events come with it. Those who left may have had more.
        growth, known = time.mean() / self.follow_up, self.events * stayed
        new, explained, free = event.sum() - known, known * max(growth - 1, 0), len(seen) - known
        if growth < _SHORTER * stayed:
            faults.append(Fault(f"Their follow-up has shrunk by {1 - growth:.0%}."))
        elif growth < _MUCH_LONGER and new > 20 + 0.25 * known + _SURGE * explained:
            faults.append(
                Fault(f"They have {new / max(known, 1):.0%} more events, in hardly more follow-up.")
            )
        elif growth < 1 / _SHORTER and new > 10 + max(_MOST_FAILING * free, 3 * explained):
            words = "Most of those who were event-free have had an event, or are gone"
            faults.append(Fault(f"{words}, in hardly more follow-up."))
        return faults


def people_gone(stayed: float, newest_stayed: np.ndarray) -> list[Fault]:
    """Find a file that was cut short, whose ids are others, or that lacks those who joined last."""
    if 1 - stayed > _MOST_GONE:
        words = f"About {1 - stayed:.0%} of the people seen before are gone, or have other ids."
    elif (~newest_stayed).sum() > max(len(newest_stayed) / 2, _FEWEST_GONE):
        words = "Most of the people who joined last are gone, as from an old or unfinished export."
    else:
        return []
    return [Fault(words)]


def _left_selectively(then: int, now: int, seen: int, stayed: float) -> bool:
    """Tell whether a cause's events have gone with the leavers, beyond a hypergeometric draw."""
    people = seen / stayed
    gone, share = people - seen, min(then / people, 1)
    chance = 3 * np.sqrt(gone * stayed * share * (1 - share))
    return min(then - now, gone) - gone * share > chance + max(0.03 * then, _FEWEST_GONE)


def faults_by_model(model: RiskModel, profile: Profile, seen: Cohort, share: float) -> list[Fault]:
    """Without sketches, ask whether the same people still have their profile and their scores."""
    faults, people = [], seen.at_landmark()
    shifts = profile.drift(people.X, people.y).set_index("covariate")
    for name in (name for name in model.preprocessor_.baseline.names if _is_wanted(name, seen)):
        if name not in shifts.index:
            faults.append(_emptied(name))
        elif shifts.loc[name, "drifted"] and shifts.loc[name, "stability_index"] > _SHIFTED:
            faults.append(Fault(f"Column {name!r} has changed or emptied for many of them."))
    held = people[np.flatnonzero(id_hashes(people.X.index) < share * 2.0**64)]
    return faults or _in_scores(model, held)


def _in_scores(model: RiskModel, held: Cohort) -> list[Fault]:
    then = {(s.metric, s.cause, s.time): s for s in model.provenance_.scores if s.time}
    if not then or len(held) < 2:
        return []
    times = np.array([max(time for *_, time in then)])
    other_unit = [Fault("The unit of time, or many past outcomes, seem to have changed.", True)]
    if _followed(held)[0].max() < times[0]:
        return other_unit
    try:
        risk = held_out_risks(model, held, times)
        scores = compare(held.y, {"": risk}, times, model.causes_, ["auc", "oe_ratio"])
    except InputError:  # such as a column that is now excluded: the comparison will tell
        return []
    for now in scores.metrics.itertuples():
        if (old := then.get((now.metric, now.cause, now.time))) is None or old.lower is None:
            continue
        if now.metric == "oe_ratio":
            clear = now.upper < old.value or now.lower > old.value
            if clear and not old.value / _OTHER_UNIT < now.value < old.value * _OTHER_UNIT:
                return other_unit
        elif now.value < old.lower and now.upper < old.value:
            words = f"The stored model's AUC for cause {now.cause} on the same people has fallen"
            return [Fault(f"{words} from {old.value:.2f} to {now.value:.2f}: values have changed.")]
    return []


def _baseline(cohort: Cohort) -> pd.DataFrame:
    """Return the covariates, and each person's first value of each measurement."""
    if cohort.visits is None:
        return cohort.X
    first = cohort.visits.sort_values("visit_time").groupby("id").first()
    return cohort.X.join(first.drop(columns=["visit_time", *cohort.X], errors="ignore"))


def _design(cohort: Cohort) -> pd.DataFrame:
    """Weights are left out, as a survey makes them anew for each release."""
    design = cohort.y.filter(["entry", "cluster"])
    return design.astype({name: float if name == "entry" else str for name in design})


def _followed(cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """Return each person's time since entry, and whether it ends in an event."""
    y = cohort.y
    return (y["time"] - y.get("entry", 0)).to_numpy(float), (y["event"] != 0).to_numpy()


def _event_times(cohort: Cohort) -> pd.DataFrame:
    time, event = _followed(cohort)[0], cohort.y["event"]
    causes = event[event != 0].unique()
    by_cause = {str(cause): np.where(event == cause, time, np.nan) for cause in causes}
    return pd.DataFrame(by_cause, cohort.y.index)


def _is_wanted(column: str, cohort: Cohort) -> bool:
    """Tell whether the settings still ask for a column as a covariate."""
    layout, key = cohort.layout, name_key(column)
    others = [*layout.exclude, *layout.design_columns]
    chosen = layout.covariates is None or key in map(name_key, layout.covariates)
    return chosen and key not in map(name_key, others)


def _emptied(column: str) -> Fault:
    return Fault(f"Column {column!r} is gone, or has become empty or constant.")


def _about(share: float) -> str:
    return f"about {share:.0%} of the people seen before"
