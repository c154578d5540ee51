"""What `store.json` records."""

import hashlib
import json
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from hazardformer.common.errors import InputError

FORMAT = 2


def _now() -> datetime:
    return datetime.now(UTC).replace(microsecond=0)


class Version(BaseModel):
    """One retraining. `change` and its limits are shares of the score of `compared_with`.

    `changes` tells what was done on purpose, and `best` is the index's as this version left it.
    Format 1 has neither `settings` nor `checksums`.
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
    drift: list[str] = []
    changes: list[str] = []
    settings: dict[str, Any] = {}
    best: list[int] = []
    checksums: dict[str, str] = {}


class Rollback(BaseModel):
    when: datetime = Field(default_factory=_now)
    left: int
    to: int


class Refusal(BaseModel):
    """A file that was not trusted."""

    when: datetime = Field(default_factory=_now)
    fingerprint: str
    reason: str


class Index(BaseModel):
    """The content of `store.json`.

    Attributes
    ----------
    basis : int or None
        The version last added or rolled back to, whose settings and file the next run continues.
    best : list of int
        Versions once in use that scored best in some way, which a candidate must also match.
    """

    format: Literal[1, 2] = 2
    held_out_share: float | None = None
    in_use: int | None = None
    basis: int | None = None
    best: list[int] = []
    versions: list[Version] = []
    rollbacks: list[Rollback] = []
    refusals: list[Refusal] = []

    @classmethod
    def read(cls, path: Path) -> Self:
        """Read either format, and refuse a file that is not as it was written."""
        try:
            content = dict(json.loads(path.read_bytes()))
            checksum = content.pop("sha256", None)
            if content.get("format") == 1 and checksum is None:
                return cls.model_validate(content)._from_format_1()
            if checksum == _checksum(content):
                return cls.model_validate(content)
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError(
            f"{path} is damaged, or from a later release. Restore it, or upgrade hazardformer. "
            "Each version's model is still in versions/NUMBER/model."
        )

    def to_bytes(self) -> bytes:
        content = self.model_dump(mode="json")
        return json.dumps(content | {"sha256": _checksum(content)}, indent=1).encode()

    def version(self, number: int) -> Version:
        return {version.number: version for version in self.versions}[number]

    def _from_format_1(self) -> Self:
        """Go on from the model in use, and count all those that led to it among the best."""
        line, number = [], self.in_use
        while number is not None and number not in line:
            line.append(number)
            version = self.version(number)
            number = version.compared_with if version.promoted else None
        if self.versions and not line:
            raise ValueError("no version is in use")
        return self.model_copy(update={"format": FORMAT, "basis": self.in_use, "best": line})


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()
