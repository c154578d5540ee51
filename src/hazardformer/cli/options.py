"""The options that commands share, in groups with a heading each.

An option named `group__key` sets that key of that group of settings. The options that describe a
cohort's file are made from the fields of `Layout`, so a new field needs no change here.
"""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import IO, Any, Literal, get_args, get_origin

import click
import yaml

from hazardformer.cohort.layout import Layout
from hazardformer.cohort.option_text import flag_of, split_list
from hazardformer.common.errors import InputError
from hazardformer.common.strict import takes_list

Decorator = Callable[[Callable], Callable]
OptionFactory = Callable[[str], Decorator]  # takes the heading

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class GroupedOption(click.Option):
    """An option that `--help` lists under a heading."""

    def __init__(self, *names: Any, heading: str, **details: Any) -> None:
        super().__init__(*names, **details)
        self.heading = heading


class GroupedCommand(click.Command):
    """A command whose help lists its own options first, and then each group."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Write a section for each heading."""
        sections: dict[str, list[tuple[str, str]]] = {"Options": []}
        for parameter in self.get_params(ctx):
            row = parameter.get_help_record(ctx)
            if isinstance(parameter, click.Option) and row is not None:
                sections.setdefault(getattr(parameter, "heading", "Options"), []).append(row)
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows)


class CommaSeparated(click.ParamType):
    """Several values with commas between them."""

    name = "a,b"

    def __init__(self, kind: click.ParamType) -> None:
        self.kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list:
        """Split the text, and convert each part."""
        return [self.kind.convert(part, param, ctx) for part in split_list(value)]


def option(flag: str, setting: str, text: str, **details: Any) -> OptionFactory:
    """An option with one value. Like all the others, it is None unless it is given."""
    return lambda heading: click.option(
        flag, setting, cls=GroupedOption, heading=heading, help=text, **details
    )


def several(
    flag: str, setting: str, text: str, kind: click.ParamType = click.STRING
) -> OptionFactory:
    """An option that takes a list, and may be repeated."""

    def joined(context: click.Context, parameter: click.Parameter, lists: tuple) -> list | None:
        return list(chain(*lists)) or None

    return option(flag, setting, text, type=CommaSeparated(kind), multiple=True, callback=joined)


def pairs(flag: str, setting: str, text: str, metavar: str) -> OptionFactory:
    """An option that is given once for each NAME=VALUE. A lone NAME is its own value."""

    def mapping(context: click.Context, parameter: click.Parameter, given: tuple) -> dict | None:
        parts = [pair.split("=", 1) for pair in given]
        return {part[0]: part[-1] for part in parts} or None

    text = f"{text} You can repeat this option."
    return option(flag, setting, text, metavar=metavar, multiple=True, callback=mapping)


def switch(flag: str, setting: str, text: str) -> OptionFactory:
    """An option without a value."""
    return option(flag, setting, text, is_flag=True, default=None)


def group(heading: str, *options: OptionFactory) -> Decorator:
    """Combine options into one decorator. Groups with the same heading are listed together."""

    def decorate(command: Callable) -> Callable:
        for make in reversed(options):
            command = make(heading)(command)
        return command

    return decorate


_METAVARS = {
    "cause_dates": "CAUSE=COLUMN",
    "first_ill": "NAME=COLUMN",
    "ill": "NAME=COLUMNS|CODES",
    "endpoints": "NAME=TIME,STATUS",
    "score": "CAUSE=COLUMN",
    "where": "COLUMN=VALUE",
    "time_unit": "UNIT",
    "sheet": "NAME",
    "encoding": "NAME",
}


def cohort_option(name: str) -> OptionFactory:
    """Return the option for a field of `Layout`, with its type and its description."""
    field = Layout.model_fields[name]
    flag = flag_of(name)
    setting = f"cohort__{name}"
    text = str(field.description)
    kind: Any = field.annotation
    if kind is bool:
        return switch(flag, setting, text)
    if get_origin(kind) is dict:
        return pairs(flag, setting, text, _METAVARS.get(name, "NAME=VALUE"))
    if takes_list(kind):
        return several(flag, setting, text)
    for alternative in get_args(kind):
        if get_origin(alternative) is Literal:
            return option(flag, setting, text, type=click.Choice(get_args(alternative)))
    if field.default:
        text = f"{text}  [default: {field.default}]"
    return option(flag, setting, text, metavar=_METAVARS.get(name, "COLUMN"))


_OUTCOME = ["time", "event", "censored", "endpoints", "cause_column", "last_contact"]
_OUTCOME += ["cause_dates", "drop_incomplete"]
_PANEL = ["last_well", "first_ill", "last_alive", "ill", "state", "well", "dead"]
_PANEL += ["wave_times", "dropouts", "as_diagnosed"]
_DESIGN = ["id", "entry", "origin", "cluster"]
_WEIGHT = ["weight", "count"]
_LEFT_OUT = ["exclude", "keep"]
_CHOSEN = ["covariates", "categorical"]
_VISITS = ["visit_time", "landmark", "entry_date"]
_ANALYSES = ["by", "score"]
_PLACED = {*_OUTCOME, *_PANEL, *_DESIGN, *_WEIGHT, *_LEFT_OUT, *_CHOSEN, *_VISITS, *_ANALYSES}
_PLACED |= {"landmark_column", "time_unit", "cause_names"}  # other options set these
_FILE_FORMAT = [name for name in Layout.model_fields if name not in _PLACED]

_HORIZONS = several(
    "--horizons",
    "evaluation__horizons",
    "The times by which to give risks, in the file's unit of time.",
    click.FLOAT,
)
_CONFIG = option(
    "--config",
    "config",
    "A YAML file with any settings of conf/base/parameters.yml. Options override it.",
    type=click.File("rb"),
)
ANALYSES = "Further analyses"
HISTORIES = "Histories"

main = group("Options", _HORIZONS, _CONFIG)
_any_outcome = group("The outcome", *map(cohort_option, _OUTCOME))
_panel = group("Illness that is seen only at visits", *map(cohort_option, _PANEL))


def outcome(command: Callable) -> Callable:
    """Add the options that give the outcome, which may be a panel's."""
    return _any_outcome(_panel(command))


people = group("The people", *map(cohort_option, _DESIGN))
study_design = group("The study's design", *map(cohort_option, _DESIGN + _WEIGHT))
covariates = group("The covariates", *map(cohort_option, _CHOSEN + _LEFT_OUT))
other_columns = group("The other columns", *map(cohort_option, _LEFT_OUT))
file_format = group("How the file is read", *map(cohort_option, _FILE_FORMAT))
visits = group(
    HISTORIES,
    option(
        "--visits",
        "files__visits",
        "A file, or a folder of Parquet files. It has either records (id, time, code and perhaps "
        "value), or visits (id, visit_time and a column for each measurement).",
        type=PATH,
    ),
    *map(cohort_option, _VISITS),
)
validation = group(
    "On whom the models are scored",
    option(
        "--design",
        "validation__design",
        "Cross-validate, or hold out one part of the people. 'auto' holds out only in a large "
        "cohort.  [default: auto]",
        type=click.Choice(["auto", "cross_validation", "holdout"]),
    ),
    option("--folds", "validation__folds", "The number of folds.  [default: 5]", type=int),
    option(
        "--centre",
        "validation__centre",
        "The column of centres. Each centre is scored by models trained on the others.",
        metavar="COLUMN",
    ),
    option(
        "--later-entrants",
        "validation__later_entrants",
        "The column with the date or year of entry. Train on those who entered earlier, and score "
        "those who entered later.",
        metavar="COLUMN",
    ),
    option(
        "--entrants-from",
        "validation__entrants_from",
        "The date or year from which people count as later entrants.  [default: the last 20%]",
        metavar="DATE",
    ),
    option("--validate-on", "files__validation", "A second cohort to score on.", type=PATH),
    option(
        "--validation-visits", "files__validation_visits", "The second cohort's visits.", type=PATH
    ),
)
scoring = group(
    "How the models are scored",
    option(
        "--censoring",
        "evaluation__censoring",
        "The model behind the inverse probability of censoring weights (IPCW). 'auto' and 'cox' "
        "let censoring depend on the covariates, and 'marginal' does not.  [default: auto]",
        type=click.Choice(["auto", "marginal", "cox"]),
    ),
    option(
        "--intervals",
        "evaluation__intervals",
        "How to get the scores' confidence intervals: from influence functions, which is quick, "
        "or by the bootstrap.  [default: influence]",
        type=click.Choice(["influence", "bootstrap"]),
    ),
    option("--seed", "seed", "The seed of all random choices.  [default: 0]", type=int),
)
analyses = group(
    ANALYSES,
    *map(cohort_option, _ANALYSES),
    several(
        "--thresholds",
        "questions__thresholds",
        "Risks, such as 0.1, at which to give sensitivity, specificity and predictive values.",
        click.FLOAT,
    ),
)
report = group(
    "The report",
    option(
        "--time-unit", "report__time_unit", "The file's unit of time, such as days.", metavar="UNIT"
    ),
    pairs(
        "--cause-name",
        "report__cause_names",
        "A name for the code of a cause, or for an endpoint. Those with the same name become one "
        "composite cause.",
        "CODE=NAME",
    ),
    option(
        "--smallest-cell",
        "report__smallest_cell",
        "The report shows no count of fewer people than this.  [default: 5]",
        type=int,
    ),
)
WORKERS = option(
    "--workers",
    "compute__workers",
    "How many fits run at the same time.  [default: one for each core]",
    type=int,
)


def settings(options: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of any --config file, with the options that were given in their place."""
    config = options.pop("config")
    nested = _read_config(config) if config else {}
    for name, value in options.items():
        if value is None:
            continue
        within, _, key = name.rpartition("__")
        if not within:
            nested[key] = value
            continue
        others = nested.get(within) or {}
        if not isinstance(others, dict):
            raise InputError(f"In {config.name}, `{within}` must hold settings by name.")
        nested[within] = others | {key: value}
    return nested


class _SettingsLoader(yaml.SafeLoader):
    """Refuses a setting that is given twice, of which YAML would silently take the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        """Build a group of settings. A list may come again, if it only gains items."""
        seen: dict[str, Any] = {}
        for key, own in node.value:
            value = self.construct_object(own, deep=True)
            before = seen.setdefault(str(key.value), value)
            lists = isinstance(before, list) and isinstance(value, list)
            if before != value and not (lists and all(item in value for item in before)):
                raise InputError(
                    f"{self.name} gives `{key.value}` a second time in line "
                    f"{key.start_mark.line + 1}. Keep one of the two."
                )
            seen[str(key.value)] = value
        return super().construct_mapping(node, deep)


def _read_config(file: IO[bytes]) -> dict[str, Any]:
    content = yaml.load(file, _SettingsLoader) or {}
    has_names = isinstance(content, dict) and all(isinstance(key, str) for key in content)
    # These are arguments of the commands, and not settings.
    if not has_names or {"out", "store", "env"} & content.keys():
        raise InputError(f"{file.name} must hold settings as in conf/base/parameters.yml.")
    return content
