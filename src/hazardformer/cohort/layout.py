"""The settings that say how a cohort's file is laid out.

`Layout` defines and explains each setting. The command line and `read_cohort` take their help from
it, so this module imports nothing that is slow to load.
"""

import inspect
import textwrap
from collections.abc import Callable, Mapping, Sequence
from datetime import date
from typing import Annotated, Any, Literal, Self, TypedDict, TypeVar

from pydantic import Field, field_validator, model_validator

from hazardformer.cohort.option_text import list_text, split_list
from hazardformer.common.strict import Strict
from hazardformer.io import DateOrder, Decimal

Function = TypeVar("Function", bound=Callable)

# Words that a setting takes besides the names of columns, or labels.
INVERSE = "1/"  # before the column of `weight`: it holds the probability of being sampled
IDENTICAL = "identical"  # `cluster`: rows with the same covariates are one cluster
NO_CLUSTERS = "none"  # `cluster`: there are none, so do not ask
BLANK = "blank"  # `censored`: an empty cell means censored
NOBODY = "none"  # `censored`: nobody is censored


class Layout(Strict):
    """Which column of a file is which, and how its cells are written."""

    id: str | None = Field(
        default=None,
        description="The column that identifies each person. By default it is the column 'id'; "
        "without one, the rows are numbered from 1.",
    )
    time: str = Field(
        default="time",
        description="The column with the time of the event or of censoring. If you name several, "
        "separated by commas, the first one that is filled counts.",
    )
    event: str = Field(
        default="event",
        description="The column that says which event the person had, or that they were censored.",
    )
    endpoints: dict[int | str, Annotated[list[str], Field(min_length=1, max_length=2)]] = Field(
        default={},
        description="For each cause, the columns of its time and its status, in place of `time` "
        "and `event`. The first endpoint to occur counts; of two at one time, the one listed "
        "first. Several may share a time. A time that is filled only for cases needs no status.",
    )
    cause_column: str | None = Field(
        default=None,
        description="If a person has a row for each cause: the column that says which cause a row "
        "is about. The person's first event counts.",
    )
    cause_names: dict[int | str, str] = Field(
        default={},
        description="A name for each code or endpoint. Those with the same name become one "
        "composite cause.",
    )
    censored: list[bool | int | str] = Field(  # YAML reads No as False
        default=[],
        description="The codes or labels that mean censored. By default: 0, false and 'censored'. "
        "Give 'blank' if empty cells mean censored, or 'none' if nobody is censored.",
    )
    entry: str | None = Field(
        default=None,
        description="The column with the time at which each person came under observation: a "
        "date, or a time on the same scale as the time of the event, such as age (delayed entry, "
        "or left truncation).",
    )
    origin: str | None = Field(
        default=None,
        description="The column with the date from which times count, such as the date of birth. "
        "By default, dates count from entry.",
    )
    last_contact: str | None = Field(
        default=None,
        description="The column with the date of last contact, if the outcome is given as a date "
        "for each cause. Or one closing date for everyone, such as 2020-12-31.",
    )
    cause_dates: dict[int | str, str] = Field(
        default={},
        description="For each cause, the column with the date of that event. The first event "
        "counts; of two on one day, the cause listed first.",
    )
    last_well: str | None = Field(
        default=None,
        description="For a panel with a row for each person: the column with the last time that "
        "they were seen free of every illness. `time` and `event` then give death, or the end of "
        "follow-up for death.",
    )
    first_ill: dict[int | str, str] = Field(
        default={},
        description="For each illness, the column with the first time that the person was seen "
        "with it. It is empty if they never were.",
    )
    last_alive: str | None = Field(
        default=None,
        description="If deaths are known only by wave: the column with the last time that the "
        "person was known to be alive. They died between then and `time`.",
    )
    ill: dict[int | str, str] = Field(
        default={},
        description="For a panel with a row for each visit, or with waves side by side: for each "
        "illness, its columns of yes and no, or its codes in `state`, separated by commas. Name "
        "the columns of waves without the wave: 'dementia' for dementia_w1, dementia_w2.",
    )
    state: str | None = Field(
        default=None,
        description="The column with each visit's state, if one column holds all states as codes.",
    )
    well: list[bool | int | str] = Field(
        default=[],
        description="The codes of `state` that mean well. It is needed only if there are several. "
        "Codes that mean alive but not examined go in `censored`.",
    )
    dead: list[bool | int | str] = Field(
        default=[],
        description="The codes of `state` that mean dead, or else a column of yes and no. Without "
        "it, `time` and `event` give death.",
    )
    wave_times: list[float] = Field(
        default=[],
        description="The time of each wave, such as 0,2,4, if there are no columns with each "
        "person's own times (`visit_time`).",
    )
    dropouts: Literal["traced", "lost"] | None = Field(
        default=None,
        description="'traced' if all deaths are known, so that whoever is not reported dead in a "
        "wave was alive. 'lost' if a wave without news says nothing.",
    )
    as_diagnosed: bool = Field(
        default=False,
        description="Date each illness to its diagnosis, and count those who died undiagnosed as "
        "never ill. If illness is seen only at visits, this understates its risk.",
    )
    weight: str | None = Field(
        default=None,
        description="The column of sampling weights. Write 1/COLUMN if the column holds the "
        "probability of being sampled.",
    )
    count: str | None = Field(
        default=None,
        description="The column with the number of people that each row stands for, as in a table "
        "of frequencies.",
    )
    cluster: str | None = Field(
        default=None,
        description="The column that labels clusters such as households, or several columns "
        "separated by commas. 'identical' makes rows with the same covariates one cluster, and "
        "'none' says that there are no clusters.",
    )
    where: dict[str, bool | int | float | str] = Field(
        default={},
        description="Read only the rows in which a column has this value, such as the rows of one "
        "endpoint.",
    )
    drop_incomplete: bool = Field(
        default=False,
        description="Leave out people without a usable outcome, and count them in the report.",
    )
    covariates: list[str] | None = Field(
        default=None,
        description="The columns to use as covariates. By default, all that have no other role.",
    )
    exclude: list[str] = Field(default=[], description="Columns that are not covariates.")
    keep: list[str] = Field(
        default=[],
        description="Columns to use as covariates although they look like a leak of the outcome, "
        "an id, a date or a part of the study's design.",
    )
    categorical: list[str] = Field(
        default=[], description="Columns whose numbers are the codes of categories."
    )
    missing: list[float | str] | dict[str, list[float | str]] = Field(
        default=[],
        description="Codes that stand for a missing value, such as -9. In Python and in a "
        "settings file, this may also be a list of codes for each column.",
    )
    decimal: Decimal | None = Field(
        default=None,
        description="The decimal mark, '.' or ','. It is needed only if the file could be read "
        "both ways.",
    )
    date_order: DateOrder | None = Field(
        default=None,
        description="'dmy' if 01/02/2020 is 1 February, or 'mdy' if it is 2 January. It is needed "
        "only if the file could be read both ways.",
    )
    sheet: str | None = Field(
        default=None,
        description="The sheet of a workbook, the data frame of an R file, or the file in a .zip. "
        "It is needed only if several fit.",
    )
    encoding: str | None = Field(
        default=None,
        description="The encoding of the file's text, such as cp1252. By default UTF-8.",
    )
    by: list[str] = Field(
        default=[],
        description="Columns whose subgroups are each scored. Numbers are cut into thirds.",
    )
    score: dict[int | str, str] = Field(
        default={},
        description="For a cause, the column with an existing risk or points score, to compare "
        "with the models.",
    )
    visit_time: str = Field(
        default="visit_time",
        description="The column with each visit's or record's time since entry, or its date. In "
        "records it may also be called 'time'.",
    )
    landmark: list[float] = Field(
        default=[],
        description="The times since entry from which to predict, using the history up to then. "
        "Or the name of a column of the people, with each one's own time or date. By default, "
        "training chooses them. The first one listed gets the report's detailed figures.",
    )
    landmark_column: str | None = Field(
        default=None, description="The same as naming a column in `landmark`."
    )
    entry_date: str | None = Field(
        default=None,
        description="The column with each person's date of entry, from which the dates of records "
        "count. It is needed only if the outcome is not given as dates.",
    )
    time_unit: str | None = Field(
        default=None,
        description="The unit of the outcome's time, from seconds to years. It is needed only "
        "if you name the date of entry, and the model does not know the unit.",
    )

    @model_validator(mode="before")
    @classmethod
    def _landmark_may_name_a_column(cls, settings: Any) -> Any:
        given = settings.get("landmark") if isinstance(settings, Mapping) else None
        name = given[0] if isinstance(given, list) and len(given) == 1 else given
        if isinstance(name, str):
            try:
                float(name)
            except ValueError:
                return {**settings, "landmark": [], "landmark_column": name}
        return settings

    @field_validator("time", "cluster", mode="before")
    @classmethod
    def _as_on_the_command_line(cls, value: Any) -> Any:
        return list_text(value) if isinstance(value, list | tuple) else value

    @field_validator("endpoints", mode="before")
    @classmethod
    def _endpoints_as_lists(cls, value: Any) -> Any:
        if not isinstance(value, Mapping):
            return value
        return {
            name: split_list(own) if isinstance(own, str) else own for name, own in value.items()
        }

    @field_validator("last_contact", mode="before")
    @classmethod
    def _closing_date_as_text(cls, value: Any) -> Any:
        return f"{value:%Y-%m-%d}" if isinstance(value, date) else value  # YAML reads it as a date

    @field_validator("ill", mode="before")
    @classmethod
    def _illnesses_as_on_the_command_line(cls, value: Any) -> Any:
        if isinstance(value, str | list | tuple):  # each illness is named after its column
            return {name: name for name in ([value] if isinstance(value, str) else value)}
        if not isinstance(value, Mapping):
            return value
        return {
            name: ",".join(map(str, own)) if isinstance(own, list | tuple) else str(own)
            for name, own in value.items()
        }

    @model_validator(mode="after")
    def _one_kind_of_panel(self) -> Self:
        by_person = [self.last_well, self.first_ill]
        if any([*by_person, self.last_alive]) and (self.ill or not all(by_person)):
            raise ValueError(
                "Describe a panel with both --last-well and --first-ill, or with --ill"
            )
        if any([self.state, self.well, self.dead, self.wave_times]) and not self.ill:
            raise ValueError(
                "--state, --well, --dead and --wave-times also need the illness (--ill)"
            )
        if self.well and not self.state:
            raise ValueError("--well lists codes of a column of states, so name it (--state)")
        if "death" in (*self.first_ill, *self.ill):
            raise ValueError("Death is not an illness: give it in --time and --event, or in --dead")
        return self

    @model_validator(mode="after")
    def _dates_go_together(self) -> Self:
        if self.cause_dates and not self.last_contact:
            raise ValueError(
                "With a date for each cause, say when follow-up ended for the others: "
                "--last-contact takes a column, or one closing date such as 2020-12-31"
            )
        if self.last_contact and not (self.cause_dates or self.closing_date):
            raise ValueError(
                "A column of last contact needs the column of each cause's date (--cause-date). "
                "Write a closing date as 2020-12-31"
            )
        if self.last_contact and not (self.entry or self.origin):
            raise ValueError("Outcomes as dates need the column with the date of entry (--entry)")
        return self

    @model_validator(mode="after")
    def _one_form_of_outcome(self) -> Self:
        if sum(map(bool, [self.endpoints, self.cause_dates, self.cause_column])) > 1:
            raise ValueError("Give only one of --endpoint, --cause-date and --cause-column")
        if self.is_panel and (self.endpoints or self.cause_column or self.count):
            raise ValueError("A panel takes none of --endpoint, --cause-column and --count")
        if {"", "0"} & set(map(str, self.endpoints)):
            raise ValueError("Give each endpoint a name other than 0, which means censored")
        if self.count and (self.cause_column or self.landmark or self.landmark_column):
            raise ValueError("--count cannot be combined with several rows a person, or a landmark")
        return self

    @property
    def closing_date(self) -> date | None:
        """The day on which follow-up ended for everyone, if `last_contact` is a date."""
        try:
            return date.fromisoformat(self.last_contact or "")
        except ValueError:
            return None

    @property
    def id_column(self) -> str:
        """The name of the column of ids, if the file has one."""
        return self.id or "id"

    @property
    def names_clusters(self) -> bool:
        """Whether `cluster` names columns."""
        return self.cluster not in (None, IDENTICAL, NO_CLUSTERS)

    @property
    def is_panel(self) -> bool:
        """Whether the file says at which visits people were seen well or ill."""
        return bool(self.last_well or self.ill)

    @property
    def state_columns(self) -> list[str]:
        """The columns that give the state at each visit of a panel."""
        if self.state:
            return [self.state]
        answers = [name.strip() for names in self.ill.values() for name in names.split(",")]
        return [*answers, *map(str, self.dead)]

    @property
    def panel_columns(self) -> list[str]:
        """The columns that a panel's outcome has besides the time and the event."""
        if self.ill:
            return [*self.state_columns, self.visit_time]
        return list(filter(None, [self.last_well, *self.first_ill.values(), self.last_alive]))

    @property
    def outcome_columns(self) -> list[str]:
        """The names that the columns of the time and the event may have."""
        return [*self.time_columns, *self.event_columns, *filter(None, [self.cause_column])]

    @property
    def time_columns(self) -> list[str]:
        """The names that the columns of the time may have. Any last contact comes last."""
        if self.cause_dates:
            contact = [] if self.closing_date else [str(self.last_contact)]
            return [*self.cause_dates.values(), *contact]
        if self.endpoints:
            return list(dict.fromkeys(time for time, *_ in self.endpoints.values()))
        return possible_columns(self.time)

    @property
    def event_columns(self) -> list[str]:
        """The column of the event, or those of the endpoints' statuses."""
        if self.cause_dates or self.endpoints:
            return [status for _, *statuses in self.endpoints.values() for status in statuses]
        return [self.event]

    @property
    def main_time(self) -> str:
        """What messages call the time."""
        return self.time_columns[0]

    @property
    def design_columns(self) -> list[str]:
        """The names that the columns of the study's design may have."""
        weights = [self.weight, self.weight.removeprefix(INVERSE)] if self.weight else []
        named = [self.entry, self.origin, *weights, *possible_columns(self.cluster), *self.where]
        named += [self.count, *self.panel_columns]
        return list(dict.fromkeys(filter(None, named)))

    @property
    def history_columns(self) -> list[str]:
        """The people's columns that place their history in time."""
        return [name for name in (self.entry_date, self.landmark_column) if name]

    @property
    def reported_columns(self) -> list[str]:
        """The columns of subgroups and of existing scores."""
        return list(dict.fromkeys([*self.by, *self.score.values()]))

    def with_cause_names(self, names: Mapping[int | str, str]) -> Self:
        """Return a copy that also has these names, such as a report's, to form composite causes."""
        both = [*self.cause_names.items(), *names.items()]
        return self.having(cause_names={str(code): name for code, name in both}) if names else self

    def having(self, **settings: Any) -> Self:
        """Return a copy with these settings."""
        return self.model_copy(update=settings)


class CohortSettings(TypedDict, total=False):
    """The settings of `Layout` as a caller may write them, for editors and type checkers."""

    id: str | None
    time: str | Sequence[str]
    event: str
    endpoints: Mapping[Any, str | Sequence[str]]
    cause_column: str | None
    cause_names: Mapping[Any, str]
    censored: int | str | Sequence[int | str]
    entry: str | None
    origin: str | None
    last_contact: str | date | None
    cause_dates: Mapping[Any, str]
    last_well: str | None
    first_ill: Mapping[Any, str]
    last_alive: str | None
    ill: str | Sequence[str] | Mapping[Any, int | str | Sequence[int | str]]
    state: str | None
    well: int | str | Sequence[int | str]
    dead: int | str | Sequence[int | str]
    wave_times: Sequence[float]
    dropouts: Literal["traced", "lost"] | None
    as_diagnosed: bool
    weight: str | None
    count: str | None
    cluster: str | Sequence[str] | None
    where: Mapping[str, float | str]
    drop_incomplete: bool
    covariates: str | Sequence[str] | None
    exclude: str | Sequence[str]
    keep: str | Sequence[str]
    categorical: str | Sequence[str]
    missing: float | str | Sequence[float | str] | Mapping[str, Sequence[float | str]]
    decimal: Decimal | None
    date_order: DateOrder | None
    sheet: str | None
    encoding: str | None
    by: str | Sequence[str]
    score: Mapping[Any, str]
    visit_time: str
    landmark: float | Sequence[float] | str
    landmark_column: str | None
    entry_date: str | None
    time_unit: str | None


def possible_columns(setting: str | None) -> list[str]:
    """A setting with commas names either one column, or several. Return all of these names."""
    return list(dict.fromkeys([setting, *split_list(setting)])) if setting else []


def shows_settings(function: Function) -> Function:
    """Spell out a function's `**settings` in its signature and its docstring, for `help`."""
    signature = inspect.signature(function)
    parameters = [own for own in signature.parameters.values() if own.kind != own.VAR_KEYWORD]
    entries = []
    for name, field in Layout.model_fields.items():
        kind = CohortSettings.__annotations__[name]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=kind
            )
        )
        explanation = textwrap.indent(textwrap.fill(str(field.description), 92), "    ")
        entries.append(f"{name} : default {field.default!r}\n{explanation}\n")
    function.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    before, _, rest = (inspect.getdoc(function) or "").partition("**settings\n")
    _, _, after = rest.partition("\n\n")
    function.__doc__ = f"{before}{''.join(entries)}\n{after}"
    return function
