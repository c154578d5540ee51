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
from hazardformer.models.provenance import Provenance
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.outcomes import Cause

WEIGHTS, DESCRIPTION = FILES = "model.safetensors", "model.json"
FORMAT = 2

Weights = dict[str, np.ndarray]


class Header(BaseModel):
    """All that is saved but the weights. `model` is the class's name, and `origin` its path."""

    model: str
    origin: str = ""
    parameters: dict[str, Any]
    causes: list[Cause]
    time_grid: list[float]
    discrete: bool
    horizons: list[float]
    preprocessor: Preprocessor
    provenance: Provenance


def write(folder: Path, header: Header, weights: Weights) -> None:
    """Write a model, replacing an earlier one in a single step."""
    described = header.model_dump(mode="json", fallback=_plain)
    metadata = {"format": str(FORMAT), "header": json.dumps(described)}
    write_bytes(folder / WEIGHTS, serialise(weights, metadata))
    write_bytes(folder / DESCRIPTION, json.dumps({"format": FORMAT} | described, indent=1).encode())


def read(folder: Path) -> tuple[Header, Weights]:
    """Read a model of any format so far."""
    path = folder / WEIGHTS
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
    return Header.model_validate(stored), weights


def _plain(parameter: Any) -> Any:
    """Write NumPy's values as Python's. A generator has done its work, and is not kept."""
    if isinstance(parameter, np.random.RandomState):
        return None
    if isinstance(parameter, np.generic | np.ndarray):
        return parameter.tolist()
    raise InputError(
        f"A parameter of type {type(parameter).__name__} cannot be saved. "
        "Use numbers, text, None, or lists and dictionaries of them."
    )
