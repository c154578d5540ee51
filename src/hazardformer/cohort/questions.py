"""Asking everything that a file leaves open in one message."""

import shlex
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from hazardformer.cohort.layout import Layout
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError

Result = TypeVar("Result")
Answer = dict[str, Any]

_MOST_LINES = 6


class Question(InputError):
    """Something that only the user can settle, with the settings that would settle it.

    They are offered for pasting if `likely`, each of the `others` on a line of its own. Otherwise
    they serve only to read on, and so to find the next question.
    """

    def __init__(
        self, text: str, *, likely: bool = True, others: Sequence[Answer] = (), **settings: Any
    ) -> None:
        super().__init__(text)
        self.likely, self.settings, self.others = likely, settings, others


Route = list[tuple[Question, Answer]]  # questions in turn, each with the answer taken


def without_questions(read: Callable[[Layout], Result], layout: Layout) -> Result:
    """Return what `read` gives, or raise all its questions, found by answering each in turn."""
    try:
        return read(layout)
    except Question as question:
        first = question.with_traceback(None)
    raise InputError(_message(list(islice(_routes(read, layout, first), _MOST_LINES))))


def _routes(read: Callable[[Layout], Any], layout: Layout, question: Question) -> Iterator[Route]:
    """Yield the routes from a question on, the likeliest first."""
    for answer in (question.settings, *question.others):
        answered, rests = layout.having(**answer), iter([Route()])
        try:
            if answered != layout:
                read(answered)
        except Question as following:
            rests = _routes(read, answered, following.with_traceback(None))
        except InputError as error:
            if question.likely:  # a mere guess may itself be the cause
                rests = iter([[(Question(str(error)), {})]])
        yield from ([(question, answer), *rest] for rest in rests)


def option(name: str, value: Any) -> str:
    """Write a setting as the command line takes it."""
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return flag
    if isinstance(value, dict):
        return " ".join(option(name, f"{key}={own}") for key, own in value.items())
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    return f"{flag}{'=' if text.startswith('-') else ' '}{shlex.quote(text)}"


def _message(routes: list[Route]) -> str:
    """List the questions of the likeliest route, and the options of each route."""
    settled = {str(question): question.likely and answer for question, answer in routes[0]}
    lines = list(settled)
    if len(lines) > 1:
        numbered = [f"{number}. {text}" for number, text in enumerate(lines, 1)]
        lines = [f"There are {len(lines)} things to settle.", *numbered]
    offers = [{k: v for q, answer in r if q.likely for k, v in answer.items()} for r in routes]
    if not offers[0]:
        return "\n".join(lines)
    if left := [str(number) for number, done in enumerate(settled.values(), 1) if not done]:
        lines.append(f"What follows leaves {joined(left)} to you.")
    options = [" ".join(option(*setting) for setting in offer.items()) for offer in offers]
    settings = ", ".join(f"{name}={value!r}" for name, value in offers[0].items())
    lines.append(f"If that is right, add: {options[0]}")
    if len(options) > 1:
        lines[-1] = f"That leaves a choice. Either add: {options[0]}"
        lines += [f"Or add: {each}" for each in options[1:]]
    first = "The first in" if len(options) > 1 else "In"
    lines.append(f"{first} Python, or under `cohort` in Kedro's parameters: {settings}")
    return "\n".join(lines)
