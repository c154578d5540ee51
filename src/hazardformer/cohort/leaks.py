"""Finding columns that give the outcome away."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from hazardformer.cohort.text import name_key
from hazardformer.errors import InputError

_WHEN = r"(age|date|day|days|dt|month|months|year|years|yr|time|cause)"
_OUTCOME = r"(death|died|dead|event|censor(ed|ing)?|exit|last ?(contact|seen|follow ?up))"
_LINK = r"( ?(at|of|to|until))? ?"
_TELLING_NAME = re.compile(
    rf"{_WHEN}{_LINK}{_OUTCOME}|{_OUTCOME} ?{_WHEN}|dod|futime|follow ?up ?{_WHEN}"
)
_CHANCE = 1e-6


def check_leaks(X: pd.DataFrame, y: pd.DataFrame, keep: list[str]) -> None:
    """Stop at any column, other than those kept on purpose, that is only known after entry."""
    kept = set(map(name_key, keep))
    found: dict[str, str] = {}
    for name, reason in (*_by_name(X), *_by_event(X, y), *_by_time(X, y, kept)):
        if name_key(name) not in kept:
            found.setdefault(name, reason)
    if found:
        raise InputError(
            " ".join(
                f"Column {name!r} gives the outcome away: {why}." for name, why in found.items()
            )
            + " Exclude it (--exclude), or, if it is known at entry, keep it on purpose (--keep)."
        )


def _by_name(X: pd.DataFrame) -> Iterator[tuple[str, str]]:
    for name in X.columns:
        if _TELLING_NAME.fullmatch(re.sub(r"[\W_]+", " ", name_key(name)).strip()):
            yield name, "its name says that it describes the end of follow-up"


def _by_event(X: pd.DataFrame, y: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Find a value, or the lack of one, that all but only occurs with one outcome."""
    event, labels = pd.factorize(y["event"])
    members = {f"with event {label}": [k] for k, label in enumerate(labels) if label != 0}
    members["with an event"] = [k for k, label in enumerate(labels) if label != 0]
    members["without an event"] = [k for k, label in enumerate(labels) if label == 0]
    sizes = np.bincount(event)
    for name, column in X.items():
        values = pd.factorize(column)[0] + 1
        counts = np.bincount(values, minlength=2)
        common = np.argsort(-counts[1:])[:20] + 1
        # Each sign, and the share of a group that must show it.
        signs = [("it is filled", values > 0, 0.0), ("it is empty", values == 0, 0.9)]
        signs += [("one of its values occurs", values == v, 0.9) for v in common if counts[v] > 2]
        signs += [("it leaves its usual value", (values != common[0]) & (values > 0), 0.5)]
        for sign, shown, cover in signs:
            by_event = np.bincount(event[shown], minlength=len(labels))
            for group, codes in members.items():
                if _confined(
                    by_event[codes].sum(), sizes[codes].sum(), by_event.sum(), len(y), cover
                ):
                    yield str(name), f"{sign} only for people {group}"


def _confined(inside: int, size: int, shown: int, people: int, cover: float) -> bool:
    if not inside or size == people or inside < cover * size:
        return False
    rare_outside = (shown - inside) / (people - size) <= 0.01 * inside / size
    # A rare cause that strikes one small group, such as carriers, is no leak.
    return (
        rare_outside
        and inside >= 0.9 * shown
        and hypergeom.sf(inside - 1, people, size, shown) < _CHANCE
    )


def _by_time(X: pd.DataFrame, y: pd.DataFrame, kept: set[str]) -> Iterator[tuple[str, str]]:
    """Find the time again, in one column or between two, such as ages at entry and at exit.

    Only people with an event count: for the censored, the date of entry rightly fixes the time.
    """
    rows = np.flatnonzero(y["event"] != 0)[:5000]
    numbers, time = X.select_dtypes("number").iloc[rows], y["time"].iloc[rows]
    numbers = numbers.loc[:, (numbers.nunique() > 2) & (numbers.count() >= 10)]
    if time.nunique() < 3 or numbers.empty:
        return
    copies = numbers.columns[numbers.corrwith(time, method="spearman").abs() > 0.98]
    yield from ((name, "it follows the time almost exactly") for name in copies)
    numbers = numbers.drop(columns=copies).loc[:, lambda rest: rest.count() >= 20]
    between, own = numbers.corr(min_periods=20).to_numpy(), numbers.corrwith(time).to_numpy()
    for i, j in zip(
        *np.nonzero(np.triu((between**2 > 0.1) | (own**2 + own[:, None] ** 2 > 0.5), 1)),
        strict=True,
    ):
        pair = numbers.iloc[:, [i, j]]
        if not kept & set(map(name_key, pair.columns)) and _explains(pair, time):
            # The later of two ages or dates is the larger.
            other, later = pair.mean().sort_values().index
            yield later, f"together with {other!r} it gives the time"


def _explains(pair: pd.DataFrame, time: pd.Series) -> bool:
    known = pair.notna().all(axis=1).to_numpy()
    if known.sum() < 20:
        return False
    x, target = (
        values[known] - values[known].mean(0) for values in (pair.to_numpy(), time.to_numpy())
    )
    residual = target - x @ np.linalg.lstsq(x, target)[0]
    return bool(residual @ residual < 0.12 * (target @ target))
