"""A saved model: one safetensors file, with everything but the weights as JSON in its header."""

from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from hazardformer.atomic import write_bytes
from hazardformer.cohort.preprocessor import Preprocessor
from hazardformer.errors import InputError
from hazardformer.models import MODELS, HazardModel
from hazardformer.models.grid import TimeGrid
from hazardformer.survival.outcomes import Cause

FILE_NAME = "model.safetensors"
FORMAT = "1"


class _Header(BaseModel):
    model: str
    parameters: dict[str, Any]
    causes: list[Cause]
    time_grid: list[float]
    discrete: bool
    horizons: list[float]
    preprocessor: Preprocessor


def save(model: HazardModel, folder: Path) -> None:
    """Write a fitted model, replacing an earlier one in a single step."""
    header = _Header(
        model=next(name for name, kind in MODELS.items() if isinstance(model, kind)),
        parameters={name: np.asarray(value).item() for name, value in model.get_params().items()},
        causes=model.causes_,
        time_grid=model.time_grid_.tolist(),
        discrete=model.grid_.discrete,
        horizons=model.horizons_,
        preprocessor=model.preprocessor_,
    )
    weights = {name: np.ascontiguousarray(array) for name, array in model.weights_.items()}
    metadata = {"format": FORMAT, "header": header.model_dump_json()}
    write_bytes(folder / FILE_NAME, serialise(weights, metadata))


def load(folder: str | Path) -> HazardModel:
    """Read a model that `save` or `hazardformer run` wrote to `folder`."""
    path = Path(folder) / FILE_NAME
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            weights = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError):
        raise InputError(
            f"{folder} holds no whole {FILE_NAME}. Give the folder of a saved model, "
            "such as DIR/model from `hazardformer run`."
        ) from None
    if metadata.get("format") != FORMAT:
        raise InputError(f"{path} is not in format {FORMAT}. Upgrade hazardformer to read it.")
    header = _Header.model_validate_json(metadata["header"])
    model = MODELS[header.model](**header.parameters)
    model.causes_, model.horizons_ = header.causes, header.horizons
    model.grid_ = TimeGrid(np.array(header.time_grid), header.discrete)
    model.preprocessor_, model.weights_ = header.preprocessor, weights
    return model
