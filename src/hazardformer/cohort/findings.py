"""What reading tells the user: findings, which they must settle, and notes, which only inform.

A check returns a `Finding` or None, and a step of the reader returns its result or the first
finding. An answer can change what an earlier step did: naming the entry changes every time. So
`Review` tries each answer on the reader, to learn what else the user would be asked.
"""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Generic, TypeVar

from hazardformer.cohort.layout import Layout
from hazardformer.common.cells import joined
from hazardformer.common.errors import InputError, in_file

Result = TypeVar("Result")
Answer = dict[str, Any]  # settings of `Layout`, by name

_MOST_ROUTES = 6  # each is a line of the message
_SMALL_COUNT = 10  # covers the usual rules on small cells: under 5, under 10 and under 11


@dataclass(frozen=True)
class Finding:
    """Something in a file that only the user can settle.

    Attributes
    ----------
    text : str
        What was found, why it matters, and what to do.
    answer : dict
        The settings that would settle it, if there are any.
    alternatives : list of dict
        Other answers that could be right.
    likely : bool
        Whether to offer the answer. If not, it only lets the reader go on to the next finding.
    """

    text: str
    answer: Answer = field(default_factory=dict)
    alternatives: Sequence[Answer] = ()
    likely: bool = True


Reader = Callable[[Layout], Result | Finding]
Route = list[tuple[Finding, Answer]]  # findings in turn, each with the answer that was tried


def about_file(name: object, step: Callable[[], Result | Finding]) -> Result | Finding:
    """Run a step, and put the file's name before its finding or its error."""
    with in_file(name):
        result = step()
    return replace(result, text=f"{name}: {result.text}") if isinstance(result, Finding) else result


@dataclass(frozen=True)
class Review(Generic[Result]):
    """What a reader gives with the user's settings: its `result`, or `routes` through findings.

    There is one route for each combination of answers, and the likeliest is first.
    """

    result: Result | None
    routes: list[Route]

    @classmethod
    def of(cls, read: Reader[Result], layout: Layout) -> "Review[Result]":
        """Read once. If that gives a finding, try the answers to it."""
        result = read(layout)
        if isinstance(result, Finding):
            return cls(None, list(islice(_routes(read, layout, result), _MOST_ROUTES)))
        return cls(result, [])

    @property
    def findings(self) -> list[Finding]:
        """Everything to settle, if the likeliest answers are right."""
        return [finding for finding, _ in self.routes[0]] if self.routes else []

    def settled(self) -> Result:
        """Return the result, or raise one error that lists all findings."""
        if self.result is None:
            raise InputError(self._message())
        return self.result

    def _message(self) -> str:
        is_answered = {each.text: each.likely and bool(each.answer) for each in self.findings}
        lines = list(is_answered)
        if len(lines) > 1:
            numbered = [f"{number}. {text}" for number, text in enumerate(lines, 1)]
            lines = [f"There are {len(lines)} problems.", *numbered]
        offers = [_offer(route) for route in self.routes]
        if not offers[0]:
            return "\n".join(lines)

        unanswered = [number for number, done in enumerate(is_answered.values(), 1) if not done]
        if unanswered:
            lines.append(f"The options below do not settle number {joined(unanswered)}.")
        first, *others = (" ".join(option(*each) for each in offer.items()) for offer in offers)
        settings = ", ".join(f"{name}={value!r}" for name, value in offers[0].items())
        in_python = f"Python, or under `cohort` in Kedro's parameters: {settings}"
        if others:
            lines.append(f"More than one answer is possible. Either add: {first}")
            lines += [f"Or add: {options}" for options in others]
            lines.append(f"The first in {in_python}")
        else:
            lines += [f"If this is true of your study, add: {first}", f"In {in_python}"]
        return "\n".join(lines)


def _routes(read: Reader, layout: Layout, finding: Finding) -> Iterator[Route]:
    """Yield the routes that start at a finding, the likeliest first."""
    for answer in (finding.answer, *finding.alternatives):
        answered = layout.having(**answer)
        try:
            result = None if answered == layout else read(answered)
        except InputError as error:
            # If the answer was only a guess, the guess may be the cause of the error.
            result = Finding(str(error)) if finding.likely else None
        if isinstance(result, Finding):
            for rest in _routes(read, answered, result):
                yield [(finding, answer), *rest]
        else:
            yield [(finding, answer)]


def _offer(route: Route) -> Answer:
    """Gather the answers of a route that are likely enough to offer."""
    settings: Answer = {}
    for finding, answer in route:
        if finding.likely:
            settings |= answer
    return settings


def option(name: str, value: Any) -> str:
    """Write a setting as the command line takes it."""
    flag = f"--{name.replace('_', '-')}"
    if value is True:
        return flag
    if isinstance(value, dict):
        return " ".join(option(name, f"{key}={own}") for key, own in value.items())
    text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
    separator = "=" if text.startswith("-") else " "  # or -1 would be read as another option
    return f"{flag}{separator}{shlex.quote(text)}"


def shown_count(count: int) -> str:
    """Write a count for a note. Notes go on shared pages, so they give no small count exactly."""
    return f"{_SMALL_COUNT} or fewer" if 0 < count <= _SMALL_COUNT else f"{count:,}"


def counted_notes(counts: Mapping[str, int]) -> list[str]:
    """Make a note of each count that is not 0, followed by its words."""
    return [f"{shown_count(count)} {words}." for words, count in counts.items() if count]
