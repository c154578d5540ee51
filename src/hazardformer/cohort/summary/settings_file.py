"""The commented file of settings that a user edits once, and gives to every command.

Nothing that is only a guess is in force. It stands behind "# ", which the user removes. Advice
stands behind "## ", so it stays a comment if an editor removes one "#" from a whole block.
"""

import sys
import textwrap
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import yaml

from hazardformer.cohort.cohort import Cohort
from hazardformer.cohort.columns.ids import looks_like_ids
from hazardformer.cohort.findings import Offer, Review
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.summary.column_rows import FEW_CODES, is_unusable, may_be_codes, type_of
from hazardformer.common.cells import joined
from hazardformer.common.labels import StudyLabels
from hazardformer.io.text import identifier

_WIDTH = 100
_INDENT = "  "
_MOST_CANDIDATES = 40  # columns to choose the time from, and the event
# Settings that a user may need, each with an example of how it is written.
_OF_THE_OUTCOME = {
    "censored": [0],
    "entry": "COLUMN",
    "endpoints": {"CAUSE": ["TIME", "STATUS"]},
    "cause_dates": {"CAUSE": "COLUMN"},
    "last_contact": "COLUMN",
    "last_well": "COLUMN",
    "first_ill": {"ILLNESS": "COLUMN"},
    "id": "COLUMN",
}
_OF_THE_COVARIATES = {"exclude": ["COLUMN"], "keep": ["COLUMN"], "missing": {"COLUMN": [-9]}}


@dataclass(frozen=True)
class SettingsFile:
    """The settings that were `given`, by group, and what a `review` found with them.

    `cells` are the typed columns of the file, and `labels` include those that the file has.
    """

    given: Mapping[str, Any]
    review: Review[Cohort]
    cells: pd.DataFrame
    labels: StudyLabels

    def __str__(self) -> str:
        others = {k: v for k, v in self.given.items() if k not in ("cohort", "report", "columns")}
        lines = [
            *_advice(
                "The settings of a study. Give this file to every command, with --config. To use a "
                'line that starts with one "#", delete the "#" and the space after it.'
            ),
            "",
            "cohort:",
            *_indented(self._cohort()),
            "",
            "report:",
            *_indented(self._report()),
            "",
            *self._columns(),
            "",
            *_yaml(others),
        ]
        return "\n".join(lines).rstrip() + "\n"

    def _cohort(self) -> Iterator[str]:
        given = self.given.get("cohort") or {}
        yield from _yaml(given)
        for number, finding in enumerate(self.review.findings, 1):
            yield ""
            yield from _advice(f"QUESTION {number}. {finding.text}")
        offers = self.review.offers
        for number, offer in enumerate(offers, 1):
            yield ""
            answer = f"ANSWER {number} of {len(offers)}: use one answer" if offers[1:] else "ANSWER"
            yield from _advice(f"{answer}, with all its lines. {_consequence(offer)}")
            yield from _commented(offer.settings)

        examples: dict[str, Any] = dict(_OF_THE_COVARIATES)
        codes = [name for name, own in self._covariates().items() if may_be_codes(own)]
        examples["categorical"] = [n for n in codes if self.cells[n].nunique() > 2] or ["COLUMN"]
        if self.review.likeliest is None:
            if not any(offer.consequence for offer in offers):
                yield from self._candidates(given)
            names = [name for name, own in self.cells.items() if is_unusable(own)]
            examples = _OF_THE_OUTCOME | examples | {"exclude": names or ["COLUMN"]}
        taken = {*given, *(name for offer in offers for name in offer.settings)}
        for name, example in examples.items():
            if name not in taken:
                yield ""
                yield from _advice(str(Layout.model_fields[name].description))
                yield from _commented({name: example})

    def _candidates(self, given: Mapping[str, Any]) -> Iterator[str]:
        """List the columns that could be the time and the event, unless the user has named them."""
        if {"endpoints", "cause_dates", "ill"} & {*given}:
            return
        times: dict[str, str] = {}
        events = {}
        for name, column in self.cells.items():
            values = column.nunique()
            if column.dtype.kind == "M" or (column.dtype.kind == "f" and column.min() >= 0):
                times |= {name: type_of(column)} if values > 2 else {}
            if 0 < values <= FEW_CODES:
                counts = identifier(column).fillna("blank").value_counts()
                common = counts[counts >= self.labels.smallest_cell]
                events[name] = joined(f"{code} in {rows:,} rows" for code, rows in common.items())
        for setting, candidates in (("time", times), ("event", events)):
            if setting not in given and setting not in self.cells:
                yield ""
                yield from _advice(f"{Layout.model_fields[setting].description} Choose one.")
                for name, about in list(candidates.items())[:_MOST_CANDIDATES]:
                    (line,) = _commented({setting: name})
                    yield f"{line}  ## {_printable(about)}"
        if "covariates" not in given:
            yield ""
            yield from _advice("The covariates. Delete those that were known only after entry.")
            yield from _commented({"covariates": list(self._covariates())})

    def _report(self) -> Iterator[str]:
        labels = self.labels
        cohort = self.review.likeliest
        causes = cohort.causes if cohort else []
        for name, value, about in (
            ("title", labels.study_title, "of the report and the calculator"),
            ("population", labels.population, "whom the model is for, in words"),
            ("time_unit", labels.time_unit, "such as days"),
            (
                "cause_of_interest",
                labels.cause_of_interest,
                "it decides which model to use; if empty, all causes count",
            ),
        ):
            yield f"{_line(name, value)}  ## {about}"
        yield from _advice("Names for the causes. Codes with the same name become one cause.")
        if labels.cause_names:
            names = {_as_code(str(code)): name for code, name in labels.cause_names.items()}
            yield _line("cause_names", names)
        else:
            yield from _commented({"cause_names": {c: labels.cause(c) for c in causes or [1]}})
        if "smallest_cell" in (self.given.get("report") or {}):
            yield _line("smallest_cell", labels.smallest_cell)

    def _columns(self) -> Iterator[str]:
        covariates = self._covariates()
        names = [*covariates, *(self.given.get("columns") or {})]
        cohort = self.review.likeliest
        if cohort and cohort.visits is not None and "code" not in cohort.visits:
            names += list(cohort.visits.columns.drop(["id", "visit_time"]))
        if not names:
            return
        yield from _advice("What the report and the calculator call each column. No fit changes.")
        yield "columns:"
        for name in dict.fromkeys(names):
            own = self.labels.of_column(name)
            lines = [_line("label", own.label)]
            if own.unit or name not in covariates or covariates[name].dtype.kind == "f":
                lines.append(_line("unit", own.unit))
            levels: dict[str, Any] = dict(own.levels)
            if not levels and name in covariates and may_be_codes(covariates[name]):
                counts = identifier(covariates[name]).value_counts().sort_index()
                levels = dict.fromkeys(counts.index[counts >= self.labels.smallest_cell])
            if levels:
                lines += ["levels:", *_indented(_line(_as_code(c), n) for c, n in levels.items())]
            yield from _indented([_line(name, None), *_indented(lines)])

    def _covariates(self) -> pd.DataFrame:
        """Return the likely covariates, or else all columns that could be."""
        if (cohort := self.review.likeliest) is not None:
            return self.cells[[name for name in self.cells if name in cohort.X]]
        others = [
            name
            for place, (name, own) in enumerate(self.cells.items())
            if own.dtype.kind == "M" or is_unusable(own) or looks_like_ids(own, place == 0)
        ]
        return self.cells.drop(columns=others)


def _consequence(offer: Offer) -> str:
    if offer.consequence:
        return f"It gives {offer.consequence}."
    return f"It leaves this open: {offer.unsettled[0].text}"


def _as_code(code: str) -> int | str:
    return int(code) if code.isascii() and code.isdigit() and code == str(int(code)) else code


class _Dumper(yaml.SafeDumper):
    """Writes each text on one line, and repeats a list in place of an alias."""

    def ignore_aliases(self, data: Any) -> bool:
        return True

    def choose_scalar_style(self) -> str:
        return super().choose_scalar_style() if self.event.value.isprintable() else '"'


def _yaml(settings: Mapping[Any, Any]) -> list[str]:
    """Write one line for each setting."""
    return [_line(name, value) for name, value in settings.items()]


def _line(name: object, value: Any) -> str:
    return f"{_flow(name)}:" if value is None else f"{_flow(name)}: {_flow(value)}"


def _flow(value: Any) -> str:
    options: dict[str, Any] = {"allow_unicode": True, "sort_keys": False, "width": sys.maxsize}
    return yaml.dump([value], Dumper=_Dumper, default_flow_style=True, **options).strip()[1:-1]


def _commented(settings: Mapping[str, Any]) -> list[str]:
    return [f"# {line}" for line in _yaml(settings)]


def _advice(text: str) -> list[str]:
    lines = textwrap.wrap(_printable(text), _WIDTH - 5, break_on_hyphens=False)
    return [f"## {line}" for line in lines]


def _printable(text: str) -> str:
    """A line break in a user's text would end the comment."""
    return "".join(letter if letter.isprintable() else " " for letter in text)


def _indented(lines: Iterable[str]) -> list[str]:
    return [line and f"{_INDENT}{line}" for line in lines]
