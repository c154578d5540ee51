"""The options that commands share. Each sets one parameter, named by its `group__key`."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import click
import yaml

from hazardformer.common.errors import InputError

PATH = click.Path(path_type=Path)
FILE = click.Path(dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)


class Several(click.ParamType):
    """Values separated by commas."""

    name = "a,b"

    def __init__(self, kind: click.ParamType = click.STRING) -> None:
        self.kind = kind

    def convert(self, value: str, param: click.Parameter | None, ctx: click.Context | None) -> list:
        return [self.kind.convert(part.strip(), param, ctx) for part in value.split(",")]


def several(flag: str, key: str, text: str, kind: click.ParamType = click.STRING) -> Callable:
    """An option that takes a list, and may be repeated."""
    return click.option(
        flag,
        key,
        type=Several(kind),
        multiple=True,
        help=text,
        callback=lambda _, __, lists: list(chain(*lists)) or None,
    )


def pairs(flag: str, key: str, metavar: str, text: str) -> Callable:
    """An option that is given once for each NAME=VALUE."""

    def mapping(_: click.Context, __: click.Parameter, given: tuple[str, ...]) -> dict | None:
        return {pair.partition("=")[0]: pair.split("=", 1)[-1] for pair in given} or None

    return click.option(flag, key, multiple=True, callback=mapping, metavar=metavar, help=text)


def switch(flag: str, key: str, text: str) -> Callable:
    """An option without a value, which leaves its setting alone unless it is given."""
    return click.option(flag, key, is_flag=True, default=None, help=text)


def together(*options: Callable) -> Callable:
    """Combine options into one decorator."""

    def decorate(command: Callable) -> Callable:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


common = together(
    several(
        "--horizons", "evaluation__horizons", "Times to report, in the file's unit.", click.FLOAT
    ),
    click.option("--id", "cohort__id", help="The column of ids.  [default: id]"),
    click.option(
        "--entry",
        "cohort__entry",
        help="The column of when people came under observation: a date, or on the scale of --time, "
        "such as an age or the start of a start-stop row.",
    ),
    click.option(
        "--origin",
        "cohort__origin",
        help="The column of dates from which times count, such as birth.",
    ),
    click.option(
        "--cluster",
        "cohort__cluster",
        help="The column of clusters, such as households. Each stays in one fold, and "
        "intervals allow for them.",
    ),
    several("--missing", "cohort__missing", "Codes that mean missing."),
    click.option(
        "--decimal",
        "cohort__decimal",
        type=click.Choice([".", ","]),
        help="If the file leaves it open.",
    ),
    click.option(
        "--date-order", "cohort__date_order", type=click.Choice(["dmy", "mdy"]), help="Likewise."
    ),
    click.option(
        "--encoding", "cohort__encoding", help="Of text files, such as cp1252.  [default: UTF-8]"
    ),
    pairs(
        "--where", "cohort__where", "COLUMN=VALUE", "Read only these rows, such as one endpoint's."
    ),
    click.option("--sheet", "cohort__sheet", help="The sheet of a workbook."),
    click.option("--config", type=click.File("rb"), help="A YAML file of any other parameters."),
)
outcome = together(
    click.option("--time", "cohort__time", help="The column of times.  [default: time]"),
    click.option("--event", "cohort__event", help="The column of events.  [default: event]"),
    several(
        "--censored", "cohort__censored", "The codes or labels that mean censored.  [default: 0]"
    ),
    click.option(
        "--last-contact", "cohort__last_contact", help="For outcomes as dates: its column."
    ),
    pairs("--cause-date", "cohort__cause_dates", "CAUSE=COLUMN", "Once for each cause."),
    switch(
        "--drop-incomplete",
        "cohort__drop_incomplete",
        "Leave out people without an outcome, and count them in the flow.",
    ),
    click.option(
        "--weight",
        "cohort__weight",
        help="The column of sampling weights, or 1/COLUMN for chances of being sampled.",
    ),
    several("--exclude", "cohort__exclude", "Leave these columns out."),
    several(
        "--keep",
        "cohort__keep",
        "Use these although they look like a leak, an id, a date or a study design.",
    ),
    click.option(
        "--censoring",
        "evaluation__censoring",
        type=click.Choice(["auto", "marginal", "cox"]),
        help="Whether scores model censoring from the covariates.  [default: auto, where a "
        "test finds that it depends on them]",
    ),
    click.option(
        "--intervals",
        "evaluation__intervals",
        type=click.Choice(["influence", "bootstrap"]),
        help="How to find intervals.  [default: influence]",
    ),
    click.option("--time-unit", "report__time_unit", help="For the report, such as days."),
    pairs(
        "--cause-name",
        "report__cause_names",
        "CODE=NAME",
        "For the report: once for each cause that is a code.",
    ),
    click.option(
        "--smallest-cell",
        "report__smallest_cell",
        type=int,
        help="The fewest people that a shared cell or label may show.  [default: 5]",
    ),
    click.option("--seed", type=int, help="[default: 0]"),
)
measurements = together(
    click.option(
        "--visits",
        "files__visits",
        type=PATH,
        help="A long table of id, visit_time and measurements.",
    ),
    click.option(
        "--visit-time",
        "cohort__visit_time",
        help="The column of each visit's time, there or in a cohort with a row a visit.  "
        "[default: visit_time]",
    ),
    several(
        "--landmark",
        "cohort__landmark",
        "Predict from this time on. A run trains on all given, and scores the first.",
        click.FLOAT,
    ),
)
covariates = together(
    several("--covariates", "cohort__covariates", "Use only these columns."),
    several("--categorical", "cohort__categorical", "Numeric columns that are categories."),
)
questions = together(
    several("--by", "cohort__by", "Also score each subgroup of these columns."),
    pairs(
        "--score",
        "cohort__score",
        "CAUSE=COLUMN",
        "An existing risk or points score, to judge beside the models.",
    ),
    several(
        "--thresholds",
        "questions__thresholds",
        "Risks at which to give sensitivity, specificity and predictive values.",
        click.FLOAT,
    ),
)
design = together(
    click.option(
        "--design",
        "validation__design",
        type=click.Choice(["auto", "cross_validation", "holdout"]),
        help="[default: auto]",
    ),
    click.option("--folds", "validation__folds", type=int, help="[default: 5]"),
    click.option(
        "--centre", "validation__centre", help="Leave out each value of this column in turn."
    ),
    click.option(
        "--later-entrants", "validation__later_entrants", help="Score on the latest by this column."
    ),
    click.option(
        "--entrants-from",
        "validation__entrants_from",
        help="The first of them.  [default: the last 20%]",
    ),
    click.option(
        "--validate-on", "files__validation", type=PATH, help="Score on this second cohort."
    ),
    click.option("--validation-visits", "files__validation_visits", type=PATH, help="Its visits."),
)
workers = click.option(
    "--workers", "compute__workers", type=int, help="Fits at a time.  [default: one a core]"
)


def settings(options: dict[str, Any]) -> dict[str, Any]:
    """Nest the options that were given, over those of any --config."""
    config = options.pop("config")
    nested = (yaml.safe_load(config) if config else None) or {}
    if (
        not isinstance(nested, dict)
        or {"out", "store", "env"} & set(nested)
        or not all(isinstance(k, str) for k in nested)
    ):
        raise InputError(f"{config.name} must hold settings as in conf/base/parameters.yml.")
    for name, value in options.items():
        if value is not None:
            group, _, key = name.rpartition("__")
            if not isinstance(within := nested.get(group) or {}, dict):
                raise InputError(f"In {config.name}, `{group}` must hold settings by name.")
            nested |= {group: within | {key: value}} if group else {key: value}
    return nested
