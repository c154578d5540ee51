"""The settings that a store remembers, by their groups in `conf/base/parameters.yml`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hazardformer.common.errors import InputError
from hazardformer.production.index import Version
from hazardformer.production.store import Store

Settings = dict[str, Any]


def with_remembered(folder: Path, given: Settings) -> Settings:
    """Lay the settings that a user names, which are changes on purpose, over the store's."""
    store = Store.open(folder, must_exist=False)
    if (basis := store.basis) is None:
        return given
    merged = dict(basis.settings or _from_model(store, basis, given))
    for group, value in given.items():
        under = merged.get(group)
        both = isinstance(under, dict) and isinstance(value, Mapping)
        merged[group] = {**under, **value} if both else value  # type: ignore[dict-item]
    if isinstance(merged["retraining"], dict):
        merged["retraining"] = {"change_settings": True} | merged["retraining"]
    return merged


def changed_settings(basis: Version | None, settings: Settings, allowed: bool) -> list[str]:
    """Say which settings differ from the store's, and refuse that unless it is `allowed`."""
    if basis is None:
        return []
    then, now = _flat(basis.settings or {"retraining": {"model": basis.model}}), _flat(settings)
    changes = "; ".join(
        f"{key} from {_shown(then[key])} to {_shown(value)}"
        for key, value in now.items()
        if then.get(key, value) != value
    )
    if changes and not allowed:
        raise InputError(
            f"These settings would change the store's: {changes}. Give them as they were, or set "
            "`retraining.change_settings` for one run."
        )
    return [f"Changed on purpose, for later runs too: {changes}."] if changes else []


def _from_model(store: Store, version: Version, given: Settings) -> Settings:
    """Format 1 kept no settings, but a model tells its kind, its columns and its landmarks."""
    fitted, named = store.model(version.number).preprocessor_, given.get("cohort") or {}
    layout: Settings = {"id": fitted.id_column, "missing": fitted.missing}
    layout["landmark"] = fitted.landmarks
    if not {"covariates", "exclude"} & set(named):
        layout["covariates"] = [column.name for column in fitted.columns]
        layout["categorical"] = [c.name for c in fitted.columns if c.kind == "category"]
    return {"retraining": {"model": version.model}, "cohort": layout}


def _flat(settings: Settings) -> Settings:
    flat: Settings = {}
    for group, value in settings.items():
        inner = value if isinstance(value, dict) else {"": value}
        flat |= {f"{group}.{key}".rstrip("."): each for key, each in inner.items()}
    return flat


def _shown(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
