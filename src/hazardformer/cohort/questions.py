"""Asking everything that a file leaves open in one message."""

import shlex
from collections.abc import Callable
from typing import Any, TypeVar

from hazardformer.cohort.layout import Layout
from hazardformer.common.errors import InputError

Result = TypeVar("Result")


class Question(InputError):
    """Something that only the user can settle, with the settings that would settle it.

    They are offered for pasting if the file all but shows them to be right (`likely`). Otherwise
    they serve only to read on, and so to find the next question.
    """

    def __init__(self, text: str, *, likely: bool = True, **settings: Any) -> None:
        super().__init__(text)
        self.likely, self.settings = likely, settings


def without_questions(read: Callable[[Layout], Result], layout: Layout) -> Result:
    """Return what `read` gives, or raise all its questions, found by answering each in turn."""
    texts: list[str] = []
    offered: dict[str, Any] = {}
    while True:
        try:
            result = read(layout)
        except Question as question:
            texts.append(str(question))
            offered |= question.settings if question.likely else {}
            layout, before = layout.having(**question.settings), layout
            if layout != before:
                continue
        except InputError as error:
            texts.append(str(error))
        if not texts:
            return result
        raise InputError(_message(list(dict.fromkeys(texts)), offered))


def option(name: str, value: Any) -> str:
    """Write a setting as the command line takes it."""
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return flag
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _message(texts: list[str], offered: dict[str, Any]) -> str:
    lines = texts
    if len(texts) > 1:
        numbered = [f"{number}. {text}" for number, text in enumerate(texts, 1)]
        lines = [f"There are {len(texts)} things to settle.", *numbered]
    if offered:
        options = " ".join(option(name, value) for name, value in offered.items())
        settings = ", ".join(f"{name}={value!r}" for name, value in offered.items())
        lines.append(f"If that is right, add: {options}")
        lines.append(f"In Python, or under `cohort` in Kedro's parameters: {settings}")
    return "\n".join(lines)
