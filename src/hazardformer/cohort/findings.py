"""What reading tells the user: findings, which they must settle, and notes, which only inform.

A check returns a `Finding` or None, and a step of the reader returns its result or the first
finding. An answer can change what an earlier step did: naming the entry changes every time. So
`Review` tries each answer on the reader, to learn what else the user would be asked, and which
cohort they would get.
"""

from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import option
from hazardformer.common.cells import joined
from hazardformer.common.errors import MOST_LISTED, InputError, in_file
from hazardformer.common.privacy import SMALLEST_CELL, is_small


class HasOutcomes(Protocol):
    """What a reader returns: people with the outcomes `y`."""

    @property
    def y(self) -> pd.DataFrame: ...


Result = TypeVar("Result")
People = TypeVar("People", bound=HasOutcomes)
Answer = dict[str, Any]  # settings of `Layout`, by name

_MOST_OFFERS = 6  # each is two lines of the message, and one more reading of the table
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
    columns : list of str
        The columns that it is about, if its text does not name them all.
    """

    text: str
    answer: Answer = field(default_factory=dict)
    alternatives: Sequence[Answer] = ()
    likely: bool = True
    columns: Sequence[str] = ()

    def is_about(self, column: str) -> bool:
        """Tell whether it concerns a column."""
        return column in self.columns or repr(column) in self.text


def about_file(name: object, step: Callable[[], Result | Finding]) -> Result | Finding:
    """Run a step, and put the file's name before its finding or its error."""
    with in_file(name):
        result = step()
    return replace(result, text=f"{name}: {result.text}") if isinstance(result, Finding) else result


@dataclass(frozen=True)
class Offer(Generic[People]):
    """One way to read a file, which has been tried.

    Attributes
    ----------
    steps : list of tuple
        The findings in turn, each with the answer that was tried.
    result : Cohort or None
        What the reader gave in the end, unless a finding or an error stopped it.
    failed : bool
        Whether it was an error that stopped it.
    """

    steps: Sequence[tuple[Finding, Answer]]
    result: People | None
    failed: bool = False

    @property
    def settings(self) -> Answer:
        """The answers that are likely enough to offer."""
        settings: Answer = {}
        for finding, answer in self.steps:
            if finding.likely:
                settings |= answer
        if "endpoints" in settings:  # they take the place of these two
            return {name: own for name, own in settings.items() if name not in ("time", "event")}
        return settings

    @property
    def line(self) -> str:
        """The settings as options, to paste into a shell."""
        return " ".join(option(*setting) for setting in self.settings.items())

    @property
    def unsettled(self) -> list[Finding]:
        """The findings that the settings leave open."""
        return [finding for finding, answer in self.steps if not (finding.likely and answer)]

    @property
    def consequence(self) -> str:
        """What the settings lead to, such as "200 people, 97 events". Empty if that is open."""
        return "" if self.result is None or self.unsettled else people_and_events(self.result.y)


@dataclass(frozen=True)
class Review(Generic[People]):
    """What a reader gives with the user's settings.

    Attributes
    ----------
    result : Cohort or None
        The result, if there is nothing to settle.
    tried : list of Offer
        Otherwise the readings that were tried, with the likeliest first.
    """

    result: People | None
    tried: Sequence[Offer[People]] = ()

    @classmethod
    def of(cls, read: Callable[[Layout], People | Finding], layout: Layout) -> "Review[People]":
        """Read once, and try the answers to any finding. An input error becomes a finding."""
        try:
            result = read(layout)
        except InputError as error:
            return cls.stopped_by(error)
        if not isinstance(result, Finding):
            return cls(result)
        tried = list(islice(_readings(read, layout, result), _MOST_OFFERS))
        return cls(None, [each for each in tried if not each.failed] or tried[:1])

    @classmethod
    def stopped_by(cls, error: InputError) -> "Review[People]":
        """Return the review of a file that no setting can repair."""
        return cls(None, [Offer([(Finding(str(error)), {})], None, failed=True)])

    @property
    def findings(self) -> list[Finding]:
        """Everything to settle, if the likeliest answers are right."""
        steps = self.tried[0].steps if self.tried else ()
        return list({finding.text: finding for finding, _ in steps}.values())

    @property
    def offers(self) -> list[Offer[People]]:
        """The readings that have settings to offer. None is offered unless the likeliest is."""
        if not (self.tried and self.tried[0].settings):
            return []
        distinct: dict[str, Offer[People]] = {}
        for offer in self.tried:
            distinct.setdefault(offer.line, offer)
        return [offer for line, offer in distinct.items() if line]

    @property
    def likeliest(self) -> People | None:
        """The result as it is, or else with the likeliest answers."""
        return self.tried[0].result if self.tried else self.result

    def settled(self) -> People:
        """Return the result, or raise one error that lists all findings."""
        if self.result is None:
            raise InputError(self.message)
        return self.result

    @property
    def message(self) -> str:
        """All findings, and each offer with what it leads to."""
        texts = [finding.text for finding in self.findings]
        lines = list(texts)
        if len(texts) > 1:
            lines = [f"There are {len(texts)} problems."]
            lines += [f"{number}. {text}" for number, text in enumerate(texts, 1)]
        if not self.offers:
            return "\n".join(lines)

        offers = self.offers
        lead = "If this is true of your study, add"
        if len(offers) > 1:
            lead = "More than one answer is possible. Either add"
        effects = [_effect(offer, texts) for offer in offers]
        all_alike = len(offers) > 1 and len(set(effects)) == 1
        for offer, effect in zip(offers, effects, strict=True):
            lines.append(f"{lead}: {offer.line}")
            lead = "Or add"
            if not all_alike:
                lines.append(f"  That {effect}")
        if all_alike:
            lines.append(f"  Each {effects[0]}")
        settings = ", ".join(f"{name}={value!r}" for name, value in offers[0].settings.items())
        which = "The first in" if len(offers) > 1 else "In"
        lines.append(f"{which} Python, or under `cohort` in Kedro's parameters: {settings}")
        return "\n".join(lines)


def _effect(offer: Offer, numbered: list[str]) -> str:
    """Say what an offer leads to. The message has already listed the findings in `numbered`."""
    if offer.consequence:
        return f"gives {offer.consequence}."
    left = list(dict.fromkeys(finding.text for finding in offer.unsettled))
    if set(left) <= set(numbered):
        return f"does not settle number {joined(numbered.index(text) + 1 for text in left)}."
    return f"leaves more to settle. {left[0]}"


def _readings(
    read: Callable[[Layout], People | Finding], layout: Layout, first: Finding
) -> Iterator[Offer[People]]:
    """Yield the likeliest reading, then those that differ from it in one answer, and so on."""
    waiting = deque((layout, [(first, answer)]) for answer in (first.answer, *first.alternatives))
    while waiting:
        settings, steps = waiting.popleft()
        while True:
            finding, answer = steps[-1]
            answered = settings.having(**answer)
            # An answer that changes nothing, or undoes an earlier one, would go round in a circle.
            if answered == settings or answer in [earlier for _, earlier in steps[:-1]]:
                yield Offer([*steps[:-1], (finding, {})], None)
                break
            try:
                result = read(answered)
            except InputError as error:
                # If the answer was only a guess, the guess may be the cause of the error.
                stopped = [*steps, (Finding(str(error)), {})] if finding.likely else steps
                yield Offer(stopped, None, failed=finding.likely)
                break
            if not isinstance(result, Finding):
                yield Offer(steps, result)
                break
            waiting += [(answered, [*steps, (result, other)]) for other in result.alternatives]
            settings = answered
            steps = [*steps, (result, result.answer)]


def people_and_events(y: pd.DataFrame) -> str:
    """Count the people and each cause's events. A small count, and its cause, are not shown."""
    people = y["count"] if "count" in y else pd.Series(1, y.index)
    events = people.groupby(y["event"], sort=False, observed=True).sum().drop(0, errors="ignore")
    events = events.sort_values(ascending=False, kind="stable")
    total = events.sum()
    shown = f"fewer than {SMALLEST_CELL}" if is_small(total) else f"{total:,}"
    text = f"{people.sum():,} people, {shown} events"
    if len(events) < 2:
        return text
    if is_small(events).any():
        return f"{text} of {len(events)} causes"
    causes = [f"{count:,} of cause {cause}" for cause, count in events.items()]
    return f"{text} ({joined(causes, MOST_LISTED)})"


def about_columns(reasons: Mapping[str, str], of_one: str, of_several: str) -> list[str]:
    """Make one sentence for each reason, however many columns have it.

    `of_one` and `of_several` follow the names, such as "is not used" and "are not used".
    """
    columns: dict[str, list[str]] = {}
    for name, reason in reasons.items():
        columns.setdefault(reason, []).append(repr(name))
    return [
        f"Column {names[0]} {of_one}: {reason}."
        if len(names) == 1
        else f"Columns {joined(names)} {of_several}. For each, {reason}."
        for reason, names in columns.items()
    ]


def shown_count(count: int) -> str:
    """Write a count for a note. Notes go on shared pages, so they give no small count exactly."""
    return f"{_SMALL_COUNT} or fewer" if 0 < count <= _SMALL_COUNT else f"{count:,}"


def counted_notes(counts: Mapping[str, int]) -> list[str]:
    """Make a note of each count that is not 0, followed by its words."""
    return [f"{shown_count(count)} {words}." for words, count in counts.items() if count]
