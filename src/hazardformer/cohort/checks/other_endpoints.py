"""Columns that hold another endpoint, which may be a competing cause.

Excluding such a column is right only if the endpoint lets follow-up go on. If it ends follow-up, as
death does, those who have it would count as censored, and the risks would be too high.
"""

from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from hazardformer.cohort.checks.leaks import find_leaks
from hazardformer.cohort.columns.event_codes import declared_censored, says_event_free
from hazardformer.cohort.findings import Answer, Finding
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import split_list
from hazardformer.cohort.rules import CodingRules
from hazardformer.cohort.rules import CompetingRules as Rules
from hazardformer.common.cells import joined
from hazardformer.io.text import label_key, name_key, name_keys


@dataclass(frozen=True)
class _Endpoint:
    """Another endpoint's columns. Without a `time`, it shares that of the outcome."""

    time: str | None
    status: str | None
    ends_follow_up: bool

    @property
    def name(self) -> str:
        return str(self.status or self.time)


def ends_follow_up(y: pd.DataFrame, time: pd.Series, occurred: pd.Series) -> bool:
    """Tell whether most of the censored who had another event were censored when they had it."""
    at_censoring = _order(time, y)[occurred & (y["event"] == 0)] == 0
    return bool(len(at_censoring) >= Rules.FEWEST_PEOPLE and at_censoring.mean() > Rules.MOST)


def with_competing_causes(
    leaks: Finding | None, X: pd.DataFrame, dates: pd.DataFrame, y: pd.DataFrame, layout: Layout
) -> Finding | None:
    """Add the other endpoints to the finding on `leaks`, and offer them as competing causes.

    `X` also has the columns that `covariates` passes over. Among them, only an endpoint that ends
    follow-up matters. The `dates` are the unused columns of dates, on the scale of the time.
    """
    if layout.is_panel or not (layout.cause_dates or _own_endpoints(layout)):
        return leaks
    excluded = leaks.answer["exclude"] if leaks else layout.exclude
    kept = name_keys(layout.keep)
    X = X[[name for name in X if name_key(name) not in kept]]
    flags = {} if layout.cause_dates else _flags(X, layout)
    numbers = X.select_dtypes("number").join(dates)
    unchosen = []
    if layout.covariates is not None:
        chosen = name_keys(layout.covariates)
        unchosen = [name for name in (*X, *dates) if name_key(name) not in chosen]
    suspects = [*excluded, *(find_leaks(X.join(dates)[unchosen], y) if unchosen else ())]
    times = numbers[[name for name in numbers if name in (*suspects, *dates) and name not in flags]]
    endpoints = _find_endpoints(times, flags, suspects, y)
    endpoints = [each for each in endpoints if each.ends_follow_up or each.name not in unchosen]
    if not endpoints:
        return leaks

    excluded = list(dict.fromkeys([*excluded, *(each.status for each in endpoints if each.status)]))
    competing = [e for e in endpoints if e.ends_follow_up and not says_event_free(e.name)]
    # A flag without a time of its own may also be a reason for censoring.
    readings = [competing, endpoints, [each for each in competing if each.time]]
    answers = [_answer(chosen, excluded, layout) for chosen in readings]
    first, *others = (own for place, own in enumerate(answers) if own not in answers[:place])
    text = " ".join([*([leaks.text] if leaks else []), *_sentences(endpoints)])
    columns = [name for name in excluded if name not in layout.exclude]
    return Finding(text, first, others, columns=columns)


def _sentences(endpoints: list[_Endpoint]) -> list[str]:
    ending = joined(repr(each.name) for each in endpoints if each.ends_follow_up)
    others = joined(repr(each.name) for each in endpoints if not each.ends_follow_up)
    sentences = []
    if ending:
        sentences.append(
            f"Follow-up seems to end with another event, in {ending}. Make it a competing cause: "
            "if it is only excluded, those people count as censored and the risks are too high. "
            "Exclude it if it is a reason for censoring, or name it in --keep if it was known at "
            "entry."
        )
    if others:
        sentences.append(
            f"Follow-up seems to go on after another event, in {others}. Make it a competing cause "
            "only if you want to predict which event comes first."
        )
    return sentences


def _own_endpoints(layout: Layout) -> dict[int | str, list[str]]:
    """Return the outcome as endpoints, unless it has a form that they cannot express."""
    if layout.endpoints:
        return layout.endpoints
    if layout.cause_column or len(split_list(layout.time)) > 1:
        return {}
    return {_plain(layout.event): [*split_list(layout.time), layout.event]}


def _plain(name: str) -> str:
    return name.replace("=", " ")  # which would end the name on the command line


def _answer(chosen: list[_Endpoint], excluded: list[str], layout: Layout) -> Answer:
    """Return the settings that add these endpoints, and exclude all other leaks."""
    answer: Answer = {}
    if chosen and layout.cause_dates:
        answer["cause_dates"] = layout.cause_dates | {_plain(e.name): e.time for e in chosen}
    elif chosen:
        own = _own_endpoints(layout)
        shared_time = next(iter(own.values()))[0]
        added = {
            _plain(each.name): [each.time or shared_time, *filter(None, [each.status])]
            for each in chosen
        }
        # Of two events on one day, the one that is listed first counts: a relapse before a death.
        on_the_way = [_plain(each.name) for each in chosen if not each.ends_follow_up]
        answer["endpoints"] = {name: added[name] for name in on_the_way} | own | added
    used = {name for each in chosen for name in (each.time, each.status)}
    left_out = [name for name in excluded if name not in used]
    return answer | ({} if left_out == layout.exclude else {"exclude": left_out})


def _flags(X: pd.DataFrame, layout: Layout) -> dict[str, pd.Series]:
    """Mark who had the event, by each column of two values of which one means censored."""
    declared = declared_censored(layout)
    flags = {}
    for name, column in X.loc[:, X.nunique() == 2].items():
        values = column.dropna().drop_duplicates()
        keys = label_key(values)
        free = keys.isin(declared)
        if not free.any():
            free = keys.isin(CodingRules.NO) | keys.astype(object).map(says_event_free)
        if free.sum() == 1:
            flags[str(name)] = column.isin(values[~free])
    return flags


def _find_endpoints(
    times: pd.DataFrame, flags: dict[str, pd.Series], leaks: list[str], y: pd.DataFrame
) -> list[_Endpoint]:
    """Find the endpoints that these `times` belong to, or else flags that rule out the outcome."""
    flags = dict(flags)
    endpoints = []
    for name, time in times.items():
        if name in leaks and (status := _status_of_earlier_event(time, flags, y)):
            endpoints.append(_Endpoint(str(name), status, False))
            del flags[status]
        elif time.hasnans and time.nunique() >= Rules.FEWEST_TIMES:  # filled only for its cases
            ends = ends_follow_up(y, time, time.notna()) or _no_event_follows(time, y)
            if ends or (name in leaks and _lies_within_follow_up(time, y)):
                endpoints.append(_Endpoint(str(name), None, ends))
    unpaired = times.drop(columns=[each.time for each in endpoints])
    final = _final_event(unpaired, flags, leaks, y)
    if final:
        return [final, *endpoints]
    ruling_out = [name for name, own in flags.items() if _rules_out(own, y, len(flags))]
    return [*(_Endpoint(None, name, True) for name in ruling_out), *endpoints]


def _status_of_earlier_event(
    time: pd.Series, flags: dict[str, pd.Series], y: pd.DataFrame
) -> str | None:
    """Return the flag that the censored have if, and only if, this time precedes their own."""
    censored = y["event"] == 0
    earlier = _order(time, y)[censored] < 0
    if earlier.sum() < Rules.FEWEST_PEOPLE or earlier.all():
        return None
    agreement = {
        name: flag[censored][earlier].mean() - flag[censored][~earlier].mean()
        for name, flag in flags.items()
        if time[flag].notna().mean() > Rules.NEARLY_ALL  # an endpoint's cases have its time
    }
    best = max(agreement, key=agreement.__getitem__, default=None)
    return best if best and agreement[best] > Rules.NEARLY_ALL else None


def _no_event_follows(time: pd.Series, y: pd.DataFrame) -> bool:
    """Tell whether nobody has the outcome after this time, and chance does not explain that.

    So it is with deaths, if everyone without the outcome counts as followed until a closing date.
    """
    earlier = _order(time, y) < 0
    cases = y["event"] != 0
    if (earlier & cases).any():
        return False
    ends = np.sort(y["time"])
    event_times = np.sort(y["time"][cases])
    hazard = np.append(0, np.cumsum(1 / (len(ends) - ends.searchsorted(event_times))))
    since, until = (event_times.searchsorted(own[earlier], "right") for own in (time, y["time"]))
    expected = (hazard[until] - hazard[since]).sum()  # by the Nelson-Aalen estimate
    return bool(np.exp(-expected) < Rules.LEVEL)


def _lies_within_follow_up(time: pd.Series, y: pd.DataFrame) -> bool:
    """Tell whether the filled times precede censoring, where other people's often would not."""
    by_chance = y["time"].sort_values().searchsorted(time.dropna()).sum() / len(y)
    order = _order(time, y)[y["event"] == 0].dropna()
    within = time.min() >= 0 and (order <= 0).mean() > Rules.NEARLY_ALL
    return bool(within and by_chance >= Rules.FEWEST_PEOPLE)


def _final_event(
    times: pd.DataFrame, flags: dict[str, pd.Series], leaks: list[str], y: pd.DataFrame
) -> _Endpoint | None:
    """Find an endpoint such as death, which the cases go on to be followed for.

    Its status is a leak itself, or else goes with early times more closely than a predictor does.
    """
    censored = y["event"] == 0
    last = censored & (y["time"] == y["time"].max())
    pairs = [
        (str(name), status)
        for name, time in times.items()
        for status, flag in flags.items()
        if ends_follow_up(y, time, flag)
        and (status in leaks or (name in leaks and flag.corr(time.rank()) < Rules.CORRELATION))
        and not (_order(time, y)[~censored & ~flag] > 0).mean() <= Rules.MOST  # or all have both
        and (_order(time, y) > 0).any()
        and (flag & last).sum() < max(Rules.FEWEST_PEOPLE, Rules.MOST * last.sum())
    ]

    def merit(pair: tuple[str, str]) -> tuple[float, float]:
        # Values cannot tell which flag belongs to the latest time, so the names must.
        time, status = pair
        return times[time].mean(), SequenceMatcher(None, name_key(time), name_key(status)).ratio()

    return _Endpoint(*max(pairs, key=merit), True) if pairs else None


def _rules_out(flag: pd.Series, y: pd.DataFrame, flags_tried: int) -> bool:
    """Tell whether no case has a flag, and chance does not explain that (Fisher's exact test)."""
    cases = y["event"] != 0
    if (flag & cases).any():
        return False
    return bool(flags_tried * hypergeom.pmf(0, len(y), cases.sum(), flag.sum()) < Rules.LEVEL)


def _order(time: pd.Series, y: pd.DataFrame) -> pd.Series:
    """Return -1, 0 or 1 where a time is before, at or after the outcome's, but for rounding."""
    difference = (time - y["time"]).astype(float)
    return np.sign(difference.mask(difference.abs() <= Rules.TOLERANCE * y["time"].max(), 0))
