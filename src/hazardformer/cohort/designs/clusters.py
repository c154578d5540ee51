"""Signs that people come in clusters, or that one person has several rows."""

import re

import numpy as np
import pandas as pd

from hazardformer.cohort.columns.ids import ID_NAME, has_ids
from hazardformer.cohort.designs.suspects import Suspects, squashed
from hazardformer.cohort.questions import Question, option
from hazardformer.cohort.rows.long_format import repeats_outcomes
from hazardformer.cohort.rows.outcomes import IDENTICAL, NO_CLUSTERS
from hazardformer.io.text import TEXT, identifier, name_key

_LABEL = r"(id|no|nr|num|number|code)"
_PSU, _STRATUM = re.compile(r"\w*psu(id)?"), re.compile(r"\w*strat(a|um)(id)?|sdmvstra")
_GROUP = (
    r"(cluster|household|hh|hhold|family|fam|litter|(twin|sib|matched)?pair|twin|sibship|couple"
    r"|match(ed)?(set)?|mother|patient|subject)"
)
_PERSON = r"(person|p|pt|pat|u?subj|rand|part(icipant)?|indiv(idual)?|animal|child)"
_PLACE = (
    r"(study|trial|gp)?(cent(er|re)|site|hospital|hosp|clinic|practice|facility|provider|surgeon"
    r"|trial|school|village|inst(itution)?)"
)
# From how many levels a column so named is taken for clusters. A few centres make a covariate.
_FEWEST = {
    re.compile(rf"{_PSU.pattern}|({_GROUP}|{_PLACE}|{_PERSON}){_LABEL}|cluster"): 10,
    re.compile(rf"{_GROUP}|{_PLACE}"): 25,
}


def is_named(name: str) -> bool:
    return _fewest(name) is not None or bool(_STRATUM.fullmatch(squashed(name)))


def check(suspects: Suspects) -> dict[str, str]:
    """Ask about a column that labels clusters. Once one is named, return any others."""
    layout, cells = suspects.layout, suspects.cells
    wanted = set(map(name_key, [*layout.categorical, *(layout.covariates or ())]))
    strata = [name for name in cells if _STRATUM.fullmatch(squashed(name))]
    levels = {}
    for name in cells:
        if (fewest := _fewest(name)) is not None and name_key(name) not in wanted:
            names, count = [name], cells[name].nunique()
            # Surveys often number their units afresh in each stratum.
            within = [*strata[:1], name] if _PSU.fullmatch(squashed(name)) else names
            if within != names and (nested := cells.groupby(within).ngroups) >= 2 * count:
                names, count = within, nested
            # Where each person has several rows, it is the people that must share a label.
            if fewest <= count < 0.98 * min(cells[name].count(), suspects.ids.nunique()):
                levels[",".join(names)] = count
    labels = [names.split(",")[-1] for names in levels]
    if layout.cluster or not levels:
        return dict.fromkeys(labels, "it labels groups of people (--keep uses it)")
    coarsest = min(levels, key=levels.__getitem__)
    raise Question(
        f"Column {coarsest.split(',')[-1]!r} looks like the label of {levels[coarsest]:,} "
        f"clusters, such as households or centres. Name it ({option('cluster', coarsest)}), so "
        "that each stays in one fold and the intervals allow for them. If it is a covariate, give "
        f"{option('keep', labels)}.",
        cluster=coarsest,
    )


def check_ids(suspects: Suspects) -> None:
    """Ask about a column of ids whose rows share their outcome, if it can be the people's id."""
    if suspects.layout.cluster or has_ids(suspects.table.frame, suspects.layout.id):
        return
    for name, cells in suspects.cells.items():
        if ID_NAME.fullmatch(name_key(name)) and repeats_outcomes(suspects.y, identifier(cells)):
            raise Question(
                f"Rows with the same {name!r} have the same outcome, so they look like one "
                f"person's. Name that column as the id ({option('id', name)}).",
                id=name,
            )


def same_covariates(X: pd.DataFrame) -> pd.Series:
    """Label each row by its values, alike in every file that has them."""
    if X.columns.empty:
        return pd.Series(range(len(X)), X.index).astype(TEXT)
    return pd.util.hash_pandas_object(X.sort_index(axis=1), index=False).astype(TEXT)


def check_copies(X: pd.DataFrame, y: pd.DataFrame) -> None:
    """Ask about rows that agree with others far more often than different people's would."""
    if X.columns.empty:
        return
    random = np.random.default_rng(0)

    def repeated(frame: pd.DataFrame) -> float:
        return float(pd.util.hash_pandas_object(frame, index=False).duplicated().mean())

    def beyond_chance(frame: pd.DataFrame, shuffled: pd.Index, least: float, ratio: float) -> bool:
        if len(frame) < 20 or (share := repeated(frame)) < least:
            return False
        mixed = {name: frame[name].array[random.permutation(len(frame))] for name in shuffled}
        return share > ratio * repeated(frame.assign(**mixed))

    # The censored often end at a time that their covariates fix, so only cases can show a copy.
    cases = X.rename(columns="x {}".format).assign(time=y["time"])[y["event"] != 0]
    fine = (X.head(5000).nunique() > 20).sum() >= 3
    if beyond_chance(cases, cases.columns[-1:], 0.05, 3) or (
        fine and beyond_chance(X, X.columns, 0.4, 50)
    ):
        raise Question(
            f"{repeated(X):.0%} of the rows have the same covariates as an earlier one, as when a "
            "person stands in the file several times. A model would then be scored on people that "
            f"it was trained on. Name the column that tells who is who (--cluster), or keep equal "
            f"rows together (--cluster {IDENTICAL}). If they are different people, give "
            f"--cluster {NO_CLUSTERS}.",
            cluster=IDENTICAL,
        )
    if stable := _tied_to_the_time(cases.drop(columns="time"), cases["time"]):
        raise Question(
            f"Cases with the same time also agree in {stable} covariates, as when a person has a "
            "row for each measurement. A model would then be scored on people that it was trained "
            "on. Add a column that tells who is who, and name it (--cluster). If they are "
            f"different people, give --cluster {NO_CLUSTERS}.",
            likely=False,
            cluster=NO_CLUSTERS,
        )


def _tied_to_the_time(X: pd.DataFrame, time: pd.Series) -> int:
    """Count the columns in which cases of one time agree, if other cases seldom do in all."""
    order = np.argsort(time.to_numpy(), kind="stable")[:5000]
    tied = np.diff(time.to_numpy()[order]) == 0
    if tied.sum() < max(20, 0.4 * len(tied)) or (~tied).sum() < 20:
        return 0
    codes = np.array([pd.factorize(column.iloc[order])[0] for _, column in X.items()])
    agree = np.diff(codes) == 0
    stable = agree[agree[:, tied].mean(1) > 0.75]
    together = stable.all(0)
    return len(stable) if together[tied].mean() > 0.7 and together[~tied].mean() < 0.05 else 0


def _fewest(name: str) -> int | None:
    for pattern, fewest in _FEWEST.items():
        if pattern.fullmatch(squashed(name)):
            return fewest
    return 25 if re.search(r"[a-z]I[Dd]$|[\W_](?i:id)$", name) else None
