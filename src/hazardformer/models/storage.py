"""Loading a saved model as its own class. No code is imported or run from the file."""

from pathlib import Path

import numpy as np

from hazardformer.common.errors import InputError, listed
from hazardformer.models.base import RiskModel
from hazardformer.models.model_file import FILES, Header, read
from hazardformer.survival.grid import TimeGrid

__all__ = ["FILES", "load"]


def load(folder: str | Path) -> RiskModel:
    """Read a model that `save` or `hazardformer run` wrote to `folder`."""
    header, weights = read(Path(folder))
    model = _class_of(header, folder)(**header.parameters)
    model.causes_, model.horizons_ = header.causes, header.horizons
    model.grid_ = TimeGrid(np.array(header.time_grid), header.discrete)
    model.preprocessor_, model.weights_ = header.preprocessor, weights
    model.provenance_ = header.provenance
    return model


def _class_of(header: Header, folder: str | Path) -> type[RiskModel]:
    """Find the imported class of the saved name. It may have moved to another module."""
    found = RiskModel.classes_named(header.model)
    if header.origin in found:
        return found[header.origin]
    if len(found) == 1:
        return found.popitem()[1]
    others = f" The name is ambiguous: {listed(found)} have it too." if found else ""
    raise InputError(
        f"{folder} holds a model {header.model!r}, of the class {header.origin}, which is not "
        f"imported. Import that class, and then load the model.{others}"
    )
