"""A saved model: one safetensors file with JSON in its header, and a readable copy of the JSON."""

import json
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save as serialise

from hazardformer.common.errors import InputError
from hazardformer.common.writing import (
    MODEL_FILES,
    check_destination,
    refuse_to_replace,
    write_bytes,
)
from hazardformer.models.calibration import Calibration
from hazardformer.models.provenance import Provenance
from hazardformer.models.zero_events import TrainingCounts
from hazardformer.preprocessing.preprocessor import Preprocessor
from hazardformer.survival.outcomes import Cause

WEIGHTS, DESCRIPTION = MODEL_FILES
FORMAT = 4
_FORMATS_WITHOUT_CHECKSUM = ("1", "2")
_SHAPES = "(shapes)"  # the time grid's, kept among the weights

Weights = dict[str, np.ndarray]


class Header(BaseModel):
    """All that is saved but the weights. `model` is the class's name, and `origin` its path.

    A field's default stands for what a format without that field did.
    """

    model: str
    origin: str = ""
    parameters: dict[str, Any]
    causes: list[Cause]
    time_grid: list[float]
    discrete: bool
    start: float = 0.0
    joins_near_ties: bool = False
    since_entry: float | None = None
    shared_clock: bool = False
    horizons: list[float]
    preprocessor: Preprocessor
    provenance: Provenance
    calibration: Calibration | None = None
    counts: TrainingCounts | None = None


def write(folder: Path, header: Header, weights: Weights, shapes: np.ndarray | None) -> None:
    """Write a model, replacing an earlier one in a single step."""
    check_folder(folder)
    arrays = weights if shapes is None else weights | {_SHAPES: np.ascontiguousarray(shapes)}
    described = header.model_dump(mode="json", fallback=_plain)
    text = json.dumps(described)
    metadata = {"format": str(FORMAT), "header": text, "sha256": _checksum(text, arrays)}
    write_bytes(folder / WEIGHTS, serialise(arrays, metadata))
    write_bytes(folder / DESCRIPTION, json.dumps({"format": FORMAT} | described, indent=1).encode())


def check_folder(folder: Path) -> None:
    """Refuse a folder in which a model would be lost, or would replace an unrelated file."""
    check_destination(folder)
    refuse_to_replace(folder / name for name in MODEL_FILES if not _is_ours(folder / name))


def _is_ours(path: Path) -> bool:
    try:
        if path.name == DESCRIPTION:
            described = json.loads(path.read_bytes())
        else:
            with safe_open(path, "numpy") as file:
                described = json.loads((file.metadata() or {}).get("header", ""))
    except (OSError, SafetensorError, ValueError):
        return False
    return isinstance(described, dict) and {"causes", "time_grid", "preprocessor"} <= set(described)


def read(folder: Path) -> tuple[Header, Weights, np.ndarray | None]:
    """Read the header, the weights and the time grid's shapes, in any format so far."""
    path = folder / WEIGHTS
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            names = file.keys()
            arrays = {name: file.get_tensor(name) for name in names}
    except (OSError, SafetensorError, TypeError):
        raise InputError(
            f"{folder} has no complete {WEIGHTS}. Give the folder of a saved model, "
            "such as DIR/model from `hazardformer run`."
        ) from None
    number = metadata.get("format", "")
    if number.isdecimal() and int(number) > FORMAT:
        raise InputError(
            f"{path} is not in format 1 to {FORMAT}. Upgrade hazardformer to read it. If you have "
            "the latest version, the file is damaged."
        )
    if not _is_intact(metadata, arrays):
        raise damaged(folder)
    try:
        # Format 1 has no provenance.
        header = Header.model_validate({"provenance": {}} | json.loads(metadata.get("header", "")))
    except (TypeError, ValueError):
        raise damaged(folder) from None
    if number == "1" and header.model == "transformer":  # which merges no draws
        arrays["blend"] = np.array([1])
    if header.model == "paper_transformer":  # formats 1 to 3 had only this reading
        header.parameters.setdefault("tokens", "covariates")
    shapes = arrays.pop(_SHAPES, None)
    return header, arrays, shapes


def _is_intact(metadata: dict[str, str], arrays: Weights) -> bool:
    number = metadata.get("format", "")
    if number in _FORMATS_WITHOUT_CHECKSUM:
        return "sha256" not in metadata and all(np.isfinite(a).all() for a in arrays.values())
    is_known = number in map(str, range(1, FORMAT + 1))
    return is_known and metadata.get("sha256") == _checksum(metadata.get("header", ""), arrays)


def damaged(folder: str | Path) -> InputError:
    """Return the error for a file that is not as it was saved."""
    return InputError(
        f"{Path(folder) / WEIGHTS} is damaged, or is no model of hazardformer. "
        "Restore it from a copy, or fit the model again."
    )


def _checksum(header: str, arrays: Weights) -> str:
    digest = sha256(header.encode())
    for name, array in sorted(arrays.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _plain(parameter: Any) -> Any:
    """Write NumPy's values as Python's. A random generator is not needed to predict."""
    if isinstance(parameter, np.random.RandomState):
        return None
    if isinstance(parameter, np.generic | np.ndarray):
        return parameter.tolist()
    raise InputError(
        f"A parameter of type {type(parameter).__name__} cannot be saved. "
        "Use numbers, text, None, or lists and dictionaries of them."
    )
