"""Reading anyone's predicted risks from a long table."""

from pathlib import Path

import numpy as np
import pandas as pd

from hazardformer.cohort.events import read_ids, read_outcomes
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.selection import with_decimal
from hazardformer.common.errors import InputError, in_file, listed, refuse
from hazardformer.evaluation.risks import Risks
from hazardformer.io.columns import as_numbers, type_columns
from hazardformer.io.tables import read_table
from hazardformer.io.text import find_columns, identifier, label_key, name_key, one_spelling
from hazardformer.survival.outcomes import Cause, check_times, plain_label, sort_causes


def read_scored(
    outcomes: Path, path: Path, layout: Layout, fold: str | None
) -> tuple[pd.DataFrame, Risks, np.ndarray | None]:
    """Return the outcomes by id, their risks, and the folds if a column holds them."""
    with in_file(outcomes):
        names = [layout.id or "id", *layout.outcome_columns, *filter(None, [fold])]
        table = read_table(outcomes, names, names, layout.sheet)
        ids = read_ids(table.frame, layout.id)
    with in_file(path):
        risks = _read_risks(path, ids, layout)
    with in_file(outcomes):
        # Codes that all have a risk are all causes, even with no 0 among them.
        coded = label_key(
            table.frame.rename(columns=name_key).get(name_key(layout.event), pd.Series([None]))
        )
        uncensored = (
            not layout.censored and coded.isin([str(cause) for cause in risks.causes]).all()
        )
        layout = with_decimal(layout, table).model_copy(
            update={"censored": ["none"]} if uncensored else {}
        )
        y = match_causes(read_outcomes(table, layout)[0], risks.causes).set_axis(
            pd.Index(ids, name="id")
        )
        folds = (
            None
            if fold is None
            else _codes(table.frame[find_columns(table.frame, [fold], "Check --fold.")[0]])[0]
        )
    return y, risks, folds


def _read_risks(path: Path, ids: pd.Series, layout: Layout) -> Risks:
    """Read `id, cause, time, risk` and perhaps `model`, in any order of rows, for these people."""
    table = read_table(path, ["id", "cause", "time", "risk"], limit="rows")
    frame, present = table.frame, set(map(name_key, table.frame.columns))
    wanted = ["id" if "id" in present else layout.id or "id", "cause", "time", "risk"]
    id_, cause, time, risk = find_columns(frame, wanted, "Risks need id, cause, time and risk.")
    numbers = type_columns(frame[[time, risk]], with_decimal(layout, table).decimal)
    values = as_numbers(numbers[risk], "Give a probability from 0 to 1.")
    refuse(
        ~values.between(0, 1), "is missing or outside 0..1", "Give probabilities, not percentages."
    )
    place, named_ids = pd.factorize(frame[id_], use_na_sentinel=False)
    person = pd.Index(ids).get_indexer(identifier(pd.Series(named_ids)))[place]
    person = pd.Series(person, frame.index, name=id_)
    refuse(person < 0, "has an id that the outcomes lack", "Both files must hold the same people.")
    named = frame[find_columns(frame, ["model"], "")[0]] if "model" in present else None
    model, models = _codes(pd.Series("model", frame.index) if named is None else named)
    code, causes = _codes(table.labelled(frame[cause]))
    step, times = pd.factorize(check_times(as_numbers(numbers[time], "Give a time.")), sort=True)
    shape = (len(models), len(ids), len(causes), len(times))
    cell = pd.Series(
        np.ravel_multi_index((model, person, code, step), shape), frame.index, name=risk
    )
    refuse(
        cell.duplicated(),
        "repeats an earlier id, cause and time",
        "Give each risk once, or add a column `model`.",
    )
    if len(cell) < np.prod(shape):
        lacking = ids.index[np.bincount(person, minlength=len(ids)) * len(ids) < np.prod(shape)]
        raise InputError(
            f"Risks are lacking for the id in row {listed(lacking)} of the outcomes. "
            f"Every id needs all {len(causes)} causes at all {len(times)} times, from every model."
        )
    arrays = np.empty(len(cell))
    arrays[cell] = values
    return Risks(dict(zip(map(str, models), arrays.reshape(shape), strict=True)), causes, times)


def match_causes(y: pd.DataFrame, causes: list[Cause]) -> pd.DataFrame:
    """Spell the events of `y` as `causes` does, and refuse labels that cannot be the same."""
    spelling = dict(zip(label_key(pd.Series(causes, dtype=object)), causes, strict=True))
    found = y["event"].unique()
    own = dict(zip(found, label_key(pd.Series(found, dtype=object)), strict=True))
    unknown = [label for label, key in own.items() if label != 0 and key not in spelling]
    if 0 in causes or (unknown and spelling.keys() - own.values()):
        raise InputError(
            f"The causes {listed(causes)} do not match the events {listed(set(found) - {0})}. "
            "Use the same labels in both files; 0 is censored, and no cause."
        )
    return y.assign(
        event=y["event"].map({label: spelling.get(key, label) for label, key in own.items()})
    )


def _codes(column: pd.Series) -> tuple[np.ndarray, list[Cause]]:
    place, found = pd.factorize(column, use_na_sentinel=False)
    spelled = one_spelling(pd.Series(found))
    refuse(
        pd.Series(spelled.isna().to_numpy()[place], column.index, name=column.name),
        "is missing",
        "Fill it in.",
    )
    labels = [plain_label(label) for label in spelled]
    ordered = sort_causes(set(labels))
    return np.array([ordered.index(label) for label in labels])[place], ordered
