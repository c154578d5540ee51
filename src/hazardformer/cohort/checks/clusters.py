"""Signs that people come in clusters, or that one person has several rows without an id."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from hazardformer.cohort.checks.suspects import Suspects, squashed
from hazardformer.cohort.columns.ids import is_named_like_an_id
from hazardformer.cohort.findings import Finding
from hazardformer.cohort.layout import IDENTICAL, NO_CLUSTERS
from hazardformer.cohort.option_text import list_text, option
from hazardformer.cohort.rules import ClusterRules, CopyRules, IdRules
from hazardformer.io.text import identifier, name_key, name_keys


def is_named_like_clusters(name: str) -> bool:
    """Tell whether these checks need a column, by its name."""
    return _fewest_clusters(name) is not None or _is_stratum(name)


def check_clusters(suspects: Suspects) -> Finding | None:
    """Ask about a column that labels clusters, unless one is named."""
    counts = {} if suspects.layout.cluster else _count_clusters(suspects)
    if not counts:
        return None
    largest = min(counts, key=counts.__getitem__)  # the fewest clusters are the largest
    setting = list_text(largest)
    return Finding(
        f"Column {largest[-1]!r} looks like the label of {counts[largest]:,} clusters, such as "
        f"households or centres. Name it ({option('cluster', setting)}), so that each cluster "
        "stays in one fold and the confidence intervals allow for clustering. If it is a "
        f"covariate, give {option('keep', [names[-1] for names in counts])}.",
        {"cluster": setting},
    )


def label_columns(suspects: Suspects) -> dict[str, str]:
    """Return the other columns that label groups, each with the reason not to use it."""
    reason = "it labels groups of people (--keep makes it a covariate)"
    return {names[-1]: reason for names in _count_clusters(suspects)}


def _count_clusters(suspects: Suspects) -> dict[tuple[str, ...], int]:
    """Count the clusters of each column that may label some, alone or after a survey's strata."""
    cells = suspects.cells
    covariates = name_keys([*suspects.layout.categorical, *(suspects.layout.covariates or ())])
    stratum = next(filter(_is_stratum, cells), None)
    counts = {}
    for name in cells:
        fewest = _fewest_clusters(name)
        if fewest is None or name_key(name) in covariates:
            continue
        names: tuple[str, ...] = (name,)
        count = cells[name].nunique()
        # Surveys often number their units from 1 in each stratum.
        if stratum and ClusterRules.PSU_NAME.fullmatch(squashed(name)):
            nested = cells.groupby([stratum, name]).ngroups
            if nested >= ClusterRules.NESTED_RATIO * count:
                names = (stratum, name)
                count = nested
        # Where each person has several rows, it is the people that must share a label.
        people = min(cells[name].count(), suspects.ids.nunique())
        if fewest <= count < IdRules.DISTINCT_SHARE * people:
            counts[names] = count
    return counts


def _is_stratum(name: str) -> bool:
    return bool(ClusterRules.STRATUM_NAME.fullmatch(squashed(name)))


def _fewest_clusters(name: str) -> int | None:
    """Return the number of values from which a column of this name is taken for clusters."""
    key = squashed(name)
    named = ClusterRules.NAME.fullmatch(key)
    if (
        key == "cluster"
        or ClusterRules.PSU_NAME.fullmatch(key)
        or (named and is_named_like_an_id(name))
    ):
        return ClusterRules.FEWEST_IF_SURE
    if named or ClusterRules.ID_SUFFIX.search(name):
        return ClusterRules.FEWEST_IF_LIKELY
    return None


def check_unnamed_ids(
    suspects: Suspects, belong_together: Callable[[pd.DataFrame, pd.Series], bool]
) -> Finding | None:
    """Ask about a column of ids whose rows are one person's follow-up, if no id is named."""
    if suspects.layout.cluster or suspects.layout.count:
        return None
    if suspects.layout.id or not suspects.ids.is_unique:
        return None
    for name, cells in suspects.cells.items():
        if is_named_like_an_id(name) or is_named_like_clusters(str(name)):
            ids = identifier(cells)
            if not ids.hasnans and belong_together(suspects.y, ids):
                return Finding(
                    f"Rows with the same {name!r} have one follow-up, so they seem to belong to "
                    f"one person. Name that column as the id ({option('id', name)}).",
                    {"id": name},
                )
    return None


def check_copies(X: pd.DataFrame, y: pd.DataFrame) -> Finding | None:
    """Ask about rows that agree with others far more often than different people's would."""
    # The censored often end at a time that their covariates fix, so only cases can show a copy.
    # The prefix keeps a covariate that is called "time" apart from the outcome's.
    cases = X.add_prefix("x ").assign(time=y["time"])[y["event"] != 0]
    if X.columns.empty or len(cases) < CopyRules.FEWEST_ROWS:
        return None
    shuffled = cases.assign(time=np.random.default_rng(0).permutation(cases["time"]))
    share = _repeated_share(cases)
    if share >= CopyRules.CASE_SHARE and share > CopyRules.CASE_RATIO * _repeated_share(shuffled):
        return Finding(
            f"{_repeated_share(X):.0%} of the rows have the same covariates as an earlier row, so "
            "some people may be in the file several times. A model would then be scored on people "
            "that it was trained on. If rows were copied by mistake, perhaps under new ids, "
            "correct the file. Otherwise name the column that identifies the person (--id), or "
            f"keep equal rows together (--cluster {IDENTICAL}). If they are different people, give "
            f"--cluster {NO_CLUSTERS}.",
            {"cluster": IDENTICAL},
        )
    return None


def _repeated_share(frame: pd.DataFrame) -> float:
    return float(pd.util.hash_pandas_object(frame, index=False).duplicated().mean())
