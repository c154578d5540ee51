"""Finding columns that give the outcome away."""

import re
import shlex
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from scipy.stats import hypergeom, spearmanr, zscore

from hazardformer.common.errors import InputError
from hazardformer.io.text import name_key

_WHEN = r"(age|date|day|days|dt|month|months|year|years|yr|time|cause)"
_OUTCOME = r"(death|died|dead|event|censor(ed|ing)?|exit|last ?(contact|seen|follow ?up))"
_LINK = r"( ?(at|of|to|until))? ?"
_TELLING_NAME = re.compile(
    rf"{_WHEN}{_LINK}{_OUTCOME}|{_OUTCOME} ?{_WHEN}|dod|futime|follow ?up ?{_WHEN}"
)
_CHANCE = 1e-6


def find_leaks(X: pd.DataFrame, y: pd.DataFrame, keep: Sequence[str] = ()) -> dict[str, str]:
    """Return the reason for each column, but those to `keep`, that is only known after entry."""
    kept = set(map(name_key, keep))
    found: dict[str, str] = {}
    for name, reason in (*_by_name(X), *_by_event(X, y), *_by_time(X, y)):
        if name_key(name) not in kept:
            found.setdefault(name, reason)
    return found


def leak_question(leaks: dict[str, str], exclude: Sequence[str] = ()) -> str:
    """Name the leaks, and the option that excludes them along with those in `exclude`."""
    reasons = [f"Column {name!r} gives the outcome away: {why}." for name, why in leaks.items()]
    names = shlex.quote(",".join(dict.fromkeys([*exclude, *leaks])))
    return (
        f"{' '.join(reasons)} Run again with --exclude {names} or, for a column that is known at "
        "entry, name it in --keep instead."
    )


def check_leaks(
    X: pd.DataFrame, y: pd.DataFrame, keep: Sequence[str] = (), exclude: Sequence[str] = ()
) -> None:
    """Stop at any leak. `exclude` is what the user has excluded already."""
    if leaks := find_leaks(X, y, keep):
        raise InputError(leak_question(leaks, exclude))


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
    return (
        rare_outside
        and inside >= 0.9 * shown
        and hypergeom.sf(inside - 1, people, size, shown) < _CHANCE
    )


def _by_time(X: pd.DataFrame, y: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Find the time again, in one column or between two, such as ages at entry and at exit."""
    numbers = X.select_dtypes("number")
    everyone = np.arange(len(y))
    causes = [y["event"] == cause for cause in y["event"].unique() if cause != 0]
    for rows in (everyone, *map(np.flatnonzero, [y["event"] != 0, *causes])):
        part, time = numbers.iloc[rows[:5000]], y["time"].iloc[rows[:5000]]
        part = part.loc[:, (part.nunique() > 2) & (part.count() >= 10)]
        if time.nunique() < 3 or part.empty:
            continue
        # For the censored, a later entry rightly means a shorter time.
        likeness = part.corrwith(time, method="spearman")
        copies = part.columns[(likeness if rows is everyone else likeness.abs()) > 0.98]
        yield from ((name, "it follows the time almost exactly") for name in copies)
        if rows is not everyone:
            yield from _by_pair(part.drop(columns=copies), time)


def _by_pair(numbers: pd.DataFrame, time: pd.Series) -> Iterator[tuple[str, str]]:
    z = ((numbers - numbers.mean()) / numbers.std(ddof=0)).fillna(0).to_numpy()
    between, own = z.T @ z / len(z), z.T @ zscore(time.to_numpy()) / len(z)
    suspects = np.triu((between**2 > 0.1) | (own**2 + own[:, None] ** 2 > 0.5), 1)
    for columns in np.argwhere(suspects):
        pair = numbers.iloc[:, columns]
        if _explains(pair.to_numpy(), time.to_numpy()):
            other, later = pair.mean().sort_values().index  # the later age or date is the larger
            yield later, f"together with {other!r} it gives the time"


def _explains(pair: np.ndarray, time: np.ndarray) -> bool:
    """Tell whether a line through two columns all but gives the time, and not by one outlier."""
    known = ~np.isnan(pair).any(1)
    if known.sum() < 20:
        return False
    x, target = (values[known] - values[known].mean(0) for values in (pair, time))
    fitted = x @ np.linalg.lstsq(x, target)[0]
    return bool(fitted @ fitted > 0.88 * (target @ target) and spearmanr(fitted, target)[0] > 0.85)
