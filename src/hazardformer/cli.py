"""The command line. Each option sets one parameter, named by its `group__key`."""

import sys
from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import Any

import click
import yaml

from hazardformer import __version__
from hazardformer.errors import InputError
from hazardformer.session import run_into_file, run_into_folder

# Kedro adds the commands of `cli` to its own. Ours stay apart, or they would replace `kedro run`.
cli = click.Group()

PATH = click.Path(path_type=Path)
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


def cause_dates(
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
        callback=cause_dates,
        metavar="CAUSE=COLUMN",
        help="Once for each cause.",
    ),
    click.option(
        "--intervals",
        "evaluation__intervals",
        type=click.Choice(["influence", "bootstrap"]),
        help="How to find intervals.  [default: influence]",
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


def parameters(options: dict[str, Any]) -> dict[str, Any]:
    """Nest the options that were given, over those of any --config."""
    config = options.pop("config")
    nested = (yaml.safe_load(config) if config else None) or {}
    if not isinstance(nested, dict):
        raise InputError(f"{config.name} must hold settings as in conf/base/parameters.yml.")
    for name, value in options.items():
        if value is not None:
            group, _, key = name.rpartition("__")
            (nested.setdefault(group, {}) if group else nested)[key] = value
    return nested


class Commands(click.Group):
    """Ends with a message, not a traceback, on bad input."""

    def invoke(self, ctx: click.Context) -> Any:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        try:
            return super().invoke(ctx)
        except (InputError, OSError, yaml.YAMLError) as error:
            raise click.ClickException(str(error)) from None


@click.group(cls=Commands)
@click.version_option(__version__)
def main() -> None:
    """Predict the risks of competing events, and judge the predictions."""


@main.command()
@click.argument("files__cohort", metavar="COHORT", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report and the models.")
@several("--models", "models", "Which models to fit.  [default: all six]")
@outcome
@common
@several("--covariates", "cohort__covariates", "Use only these columns.")
@several("--exclude", "cohort__exclude", "Leave these columns out.")
@several("--keep", "cohort__keep", "Use these although they look like a leak, an id or a date.")
@several("--categorical", "cohort__categorical", "Numeric columns that are categories.")
@measurements
@click.option(
    "--design",
    "validation__design",
    type=click.Choice(["auto", "cross_validation", "holdout"]),
    help="[default: auto]",
)
@click.option("--folds", "validation__folds", type=int, help="[default: 5]")
@click.option("--centre", "validation__centre", help="Leave out each value of this column in turn.")
@click.option(
    "--later-entrants", "validation__later_entrants", help="Score on the latest by this column."
)
@click.option(
    "--entrants-from",
    "validation__entrants_from",
    help="The first of them.  [default: the last 20%]",
)
@click.option("--validate-on", "files__validation", type=PATH, help="Score on this second cohort.")
@click.option("--validation-visits", "files__validation_visits", type=PATH, help="Its visits.")
@click.option("--elsa", is_flag=True, help="COHORT is the folder of an ELSA download.")
@click.option(
    "--workers", "compute__workers", type=int, help="Fits at a time.  [default: one a core]"
)
@click.option("--dask", "compute__dask_address", help="Fit on the Dask cluster at this address.")
def run(out: Path, elsa: bool, **options: Any) -> None:
    """Fit, validate and compare the models on a cohort."""
    summary = run_into_folder("__default__", out, parameters(options), "elsa" if elsa else "base")
    click.echo(f"\n{summary}\n\nReport: {out / 'report.html'}")


@main.command()
@click.argument("files__model", metavar="MODEL", type=PATH)
@click.argument("files__cohort", metavar="PEOPLE", type=PATH)
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="The CSV file to write.",
)
@click.option(
    "--intervals",
    "prediction__intervals",
    is_flag=True,
    default=None,
    help="Add the Transformer's 95% limits.",
)
@common
@measurements
def predict(out: Path, **options: Any) -> None:
    """Write each person's risks, from a saved model."""
    run_into_file("prediction", out, parameters(options))
    click.echo(f"Risks: {out}")


@main.command()
@click.argument("files__cohort", metavar="OUTCOMES", type=PATH)
@click.argument("files__risks", metavar="RISKS", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report.")
@click.option(
    "--fold", "evaluation__fold", help="For cross-validated risks: the outcomes' column of folds."
)
@outcome
@common
def evaluate(out: Path, **options: Any) -> None:
    """Score the risks of any models."""
    summary = run_into_folder("evaluation", out, parameters(options))
    click.echo(f"{summary}\n\nReport: {out / 'report.html'}")


@main.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["stata", "spss", "tab"]),
    default="stata",
    show_default=True,
)
@click.option("--people", type=click.IntRange(100, 200_000), default=6000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
def simulate_elsa(folder: Path, file_format: str, people: int, seed: int) -> None:
    """Write simulated files in ELSA's layout, to try the ELSA environment on."""
    from hazardformer.elsa import generator

    generator.simulate_elsa(folder, file_format, people, seed)
    click.echo(f"Simulated files: {folder}")
