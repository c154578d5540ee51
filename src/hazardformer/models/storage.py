"""A saved model: one safetensors file with JSON in its header, and a readable copy of the JSON."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from hazardformer.common.errors import InputError
from hazardformer.common.writing import write_bytes
from hazardformer.models import MODELS, HazardModel, model_key
from hazardformer.models.provenance import Provenance
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.grid import TimeGrid
from hazardformer.survival.outcomes import Cause

WEIGHTS, DESCRIPTION = FILES = "model.safetensors", "model.json"
FORMAT = 2


class _Header(BaseModel):
    model: str
    parameters: dict[str, Any]
    causes: list[Cause]
    time_grid: list[float]
    discrete: bool
    horizons: list[float]
    preprocessor: Preprocessor
    provenance: Provenance


def save(model: HazardModel, folder: Path) -> None:
    """Write a fitted model, replacing an earlier one in a single step."""
    header = _Header(
        model=model_key(model),
        parameters={name: np.asarray(value).item() for name, value in model.get_params().items()},
        causes=model.causes_,
        time_grid=model.time_grid_.tolist(),
        discrete=model.grid_.discrete,
        horizons=model.horizons_,
        preprocessor=model.preprocessor_,
        provenance=model.provenance_,
    )
    metadata = {"format": str(FORMAT), "header": header.model_dump_json()}
    write_bytes(folder / WEIGHTS, serialise(model.weights_, metadata))
    description = {"format": FORMAT} | header.model_dump(mode="json")
    write_bytes(folder / DESCRIPTION, json.dumps(description, indent=1).encode())


def load(folder: str | Path) -> HazardModel:
    """Read a model that `save` or `hazardformer run` wrote to `folder`."""
    path = Path(folder) / WEIGHTS
    try:
        with safe_open(path, "numpy") as file:
            metadata, names = file.metadata() or {}, file.keys()
            weights = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError):
        raise InputError(
            f"{folder} holds no whole {WEIGHTS}. Give the folder of a saved model, "
            "such as DIR/model from `hazardformer run`."
        ) from None
    if metadata.get("format") not in ("1", str(FORMAT)):
        raise InputError(f"{path} is not in format 1 to {FORMAT}. Upgrade hazardformer to read it.")
    stored = json.loads(metadata["header"])
    if metadata["format"] == "1":  # it has no provenance, and its Transformer merges no draws
        stored["provenance"] = {}
        weights |= {"blend": np.array([1])} if stored["model"] == "transformer" else {}
    header = _Header.model_validate(stored)
    model = MODELS[header.model](**header.parameters)
    model.causes_, model.horizons_ = header.causes, header.horizons
    model.grid_ = TimeGrid(np.array(header.time_grid), header.discrete)
    model.preprocessor_, model.weights_ = header.preprocessor, weights
    model.provenance_ = header.provenance
    return model
