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


def by_cause(
    _: click.Context, __: click.Parameter, pairs: tuple[str, ...]
) -> dict[str, str] | None:
    return {pair.partition("=")[0]: pair.split("=", 1)[-1] for pair in pairs} or None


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
        "--decimal",
        "cohort__decimal",
        type=click.Choice([".", ","]),
        help="If the file leaves it open.",
    ),
    click.option(
        "--date-order", "cohort__date_order", type=click.Choice(["dmy", "mdy"]), help="Likewise."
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
    click.option("--entry", "cohort__entry", help="For outcomes as dates: the column of entry."),
    click.option("--last-contact", "cohort__last_contact", help="The column of last contact."),
    click.option(
        "--cause-date",
        "cohort__cause_dates",
        multiple=True,
        callback=by_cause,
        metavar="CAUSE=COLUMN",
        help="Once for each cause.",
    ),
    click.option(
        "--intervals",
        "evaluation__intervals",
        type=click.Choice(["influence", "bootstrap"]),
        help="How to find intervals.  [default: influence]",
    ),
    click.option("--time-unit", "report__time_unit", help="For the report, such as days."),
    click.option(
        "--cause-name",
        "report__cause_names",
        multiple=True,
        callback=by_cause,
        metavar="CODE=NAME",
        help="For the report: once for each cause that is a code.",
    ),
    click.option("--seed", type=int, help="[default: 0]"),
)
measurements = together(
    several("--missing", "cohort__missing", "Codes that mean missing."),
    click.option(
        "--visits",
        "files__visits",
        type=PATH,
        help="A long table of id, visit_time and measurements.",
    ),
    click.option(
        "--visit-time", "cohort__visit_time", help="Its column of times.  [default: visit_time]"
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
    several("--exclude", "cohort__exclude", "Leave these columns out."),
    several("--keep", "cohort__keep", "Use these although they look like a leak, an id or a date."),
    several("--categorical", "cohort__categorical", "Numeric columns that are categories."),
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
            (nested.setdefault(group, {}) if group else nested)[key] = value
    return nested
