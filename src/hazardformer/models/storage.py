"""Loading a saved model as its own class. No code is imported or run from the file."""

from pathlib import Path

import numpy as np

from hazardformer.common.errors import InputError, listed
from hazardformer.models import classes_named
from hazardformer.models.base import RiskModel
from hazardformer.models.model_file import Header, damaged, read
from hazardformer.survival.grid import TimeGrid


def load(folder: str | Path) -> RiskModel:
    """Read a model that `save` or ``hazardformer run`` wrote to `folder`."""
    header, weights, shapes = read(Path(folder))
    kind = _class_of(header, folder)
    try:
        model = kind(**header.parameters)
    except TypeError:
        raise InputError(
            f"{folder} holds parameters that the class {kind.__name__} does not take: it was saved "
            f"with {listed(header.parameters, 20)}. Fit the model again."
        ) from None
    model.causes_ = header.causes
    model.horizons_ = header.horizons
    model.grid_ = TimeGrid(
        np.array(header.time_grid), header.discrete, header.start, shapes, header.joins_near_ties
    )
    model.since_entry_ = header.since_entry
    model.shared_clock_ = header.shared_clock
    model.preprocessor_ = header.preprocessor
    model.weights_ = weights
    model.provenance_ = header.provenance
    model.calibration_ = header.calibration
    model.counts_ = header.counts
    return model


def _class_of(header: Header, folder: str | Path) -> type[RiskModel]:
    """Find the imported class of the saved name. It may have moved to another module."""
    found = classes_named(header.model)
    if not (found or header.origin):  # formats 1 and 2 hold only built-in models
        raise damaged(folder)
    if header.origin in found:
        return found[header.origin]
    if len(found) == 1:
        return found.popitem()[1]
    others = f" The name is ambiguous: {listed(found)} have it too." if found else ""
    raise InputError(
        f"{folder} holds a model {header.model!r}, of the class {header.origin}, which is not "
        f"imported. Import that class, and then load the model.{others}"
    )
