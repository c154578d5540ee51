"""The columns that a store remembers, and its settings by their groups in `parameters.yml`."""

import json
from pathlib import Path
from typing import Any

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.histories.by_person import is_log
from hazardformer.common.errors import InputError
from hazardformer.common.strict import overridden
from hazardformer.io.text import name_key, name_keys
from hazardformer.production.index import Version
from hazardformer.production.store import Store


def with_remembered(folder: Path, given: dict[str, Any]) -> dict[str, Any]:
    """Return the store's settings, with those that a user gives in their place."""
    store = Store.open(folder, must_exist=False)
    if store.basis is None:
        return given
    remembered = store.basis.settings or _from_model(store, given)
    # A setting that the user names is a change on purpose.
    remembered = overridden(remembered, {"retraining": {"change_settings": True}})
    if "landmark" in (given.get("cohort") or {}):
        remembered = overridden(remembered, {"cohort": {"landmark_column": None}})
    # A group is merged key by key. A key's own dictionary, such as `where`, is replaced whole.
    return overridden(remembered, given, depth=2)


def changed_settings(basis: Version | None, settings: dict[str, Any], allowed: bool) -> list[str]:
    """Say which settings differ from the store's, and refuse that unless it is `allowed`."""
    if basis is None:
        return []
    before = _by_dotted_name(basis.settings or {"retraining": {"model": basis.model}})
    changes = "; ".join(
        f"{name} from {_as_text(before[name])} to {_as_text(value)}"
        for name, value in _by_dotted_name(settings).items()
        if name in before and before[name] != value
    )
    if not changes:
        return []
    if not allowed:
        raise InputError(
            f"These settings differ from those that the store remembers: {changes}. Give them as "
            "they were, or set `retraining.change_settings` for one run."
        )
    return [f"These settings were changed, for later runs too: {changes}."]


def unasked_columns(store: Store, cohort: Cohort) -> list[str]:
    """Return the covariates and measurements that are new to a store, and that no setting names.

    A model that took them up could no longer predict from the files that it is usually given.
    """
    last = store.last_accepted
    if last is None:
        return []
    before = last.settings.get("cohort", {})
    layout = cohort.layout
    if before.get("covariates") is not None and layout.covariates is None:
        return []
    fitted = store.model(last.number).preprocessor_
    known = name_keys(
        [
            *("id", "visit_time", *fitted.given, *fitted.event_codes),
            *(column.name for column in fitted.columns),
            *(*(layout.covariates or ()), *layout.keep, *layout.categorical),
            *before.get("exclude", ()),  # any that is here now was taken off that list
        ]
    )
    names = list(cohort.X)
    if cohort.visits is not None and fitted.measurements and not is_log(cohort.visits):
        names += list(cohort.visits)
    return [name for name in names if name_key(name) not in known]


def _from_model(store: Store, given: dict[str, Any]) -> dict[str, Any]:
    """A store of format 1 has no settings, but its model tells its kind, columns and landmarks."""
    version = store.last_accepted
    assert version is not None
    fitted = store.model(version.number).preprocessor_
    cohort: dict[str, Any] = {
        "id": fitted.id_column,
        "missing": fitted.missing,
        "landmark": fitted.landmarks,
    }
    if {"covariates", "exclude"}.isdisjoint(given.get("cohort") or {}):
        cohort["covariates"] = [column.name for column in fitted.columns]
        cohort["categorical"] = [c.name for c in fitted.columns if c.kind == "category"]
    return {"retraining": {"model": version.model}, "cohort": cohort}


def _by_dotted_name(settings: dict[str, Any]) -> dict[str, Any]:
    """Turn {"cohort": {"id": "x"}, "seed": 1} into {"cohort.id": "x", "seed": 1}."""
    flat: dict[str, Any] = {}
    for group, values in settings.items():
        if isinstance(values, dict):
            flat |= {f"{group}.{key}": value for key, value in values.items()}
        else:
            flat[group] = values
    return flat


def _as_text(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
