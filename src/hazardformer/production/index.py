"""What `store.json` records."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from hazardformer.common.errors import InputError

FORMAT = 3


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Version(BaseModel):
    """One retraining.

    Attributes
    ----------
    fingerprint : str
        A hash of the data and the settings.
    change, lower, upper : float or None
        The relative change in the integrated Brier score from version `compared_with`, and its
        95% limits.
    checks, drift, changes : list of str
        Sentences on the events in the added follow-up, on what has drifted, and on what was
        changed on purpose.
    best : list of int
        `Index.best` as it was after this version.
    settings, checksums : dict
        The settings to remember, and the SHA-256 of each file beside the model. Both are empty in
        format 1.
    model_checksum : str
        The SHA-256 of the model's file. It is empty in formats 1 and 2.
    """

    number: int
    created: datetime = Field(default_factory=_now)
    model: str
    fingerprint: str
    people: int
    compared_with: int | None
    promoted: bool
    reason: str
    change: float | None = None
    lower: float | None = None
    upper: float | None = None
    checks: list[str] = []
    drift: list[str] = []
    changes: list[str] = []
    settings: dict[str, Any] = {}
    best: list[int] = []
    checksums: dict[str, str] = {}
    model_checksum: str = ""


class Rollback(BaseModel):
    """A change of the version in use, from `left` to `to`, that a user asked for."""

    when: datetime = Field(default_factory=_now)
    left: int
    to: int


class Refusal(BaseModel):
    """A file that was refused as a broken export."""

    when: datetime = Field(default_factory=_now)
    fingerprint: str
    reason: str


class Index(BaseModel):
    """The content of `store.json`.

    Attributes
    ----------
    basis : int or None
        The version last added or rolled back to. The next run takes its settings, and compares
        the new file with its file.
    best : list of int
        Earlier versions in use that have the best value of some score. A candidate is also
        compared with them, so that small losses do not add up.
    """

    format: Literal[1, 2, 3] = 3
    held_out_share: float | None = None
    in_use: int | None = None
    basis: int | None = None
    best: list[int] = []
    versions: list[Version] = []
    rollbacks: list[Rollback] = []
    refusals: list[Refusal] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read any format, and refuse a file that is not as it was written."""
        try:
            content = dict(json.loads(path.read_bytes()))
            checksum = content.pop("sha256", None)
            if content.get("format") == 1 and checksum is None:
                return cls.model_validate(content)._from_format_1()
            if checksum == _checksum(content):
                return cls.model_validate(content).model_copy(update={"format": FORMAT})
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(
            f"{path} is damaged, or from a later release. Restore it, or upgrade hazardformer. "
            "Each version's model is still in versions/NUMBER/model."
        )

    def to_bytes(self) -> bytes:
        """Return the file's content, with its checksum."""
        content = self.model_dump(mode="json")
        return json.dumps(content | {"sha256": _checksum(content)}, indent=1).encode()

    def version(self, number: int) -> Version:
        """Return the version with this number."""
        return {version.number: version for version in self.versions}[number]

    def _from_format_1(self) -> Self:
        """Continue from the model in use. It and all those that it replaced count as the best."""
        once_in_use: list[int] = []
        number = self.in_use
        while number is not None and number not in once_in_use:
            once_in_use.append(number)
            version = self.version(number)
            number = version.compared_with if version.promoted else None
        if self.versions and not once_in_use:
            raise ValueError("no version is in use")
        upgraded = {"format": FORMAT, "basis": self.in_use, "best": once_in_use}
        return self.model_copy(update=upgraded)


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
