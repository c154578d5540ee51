"""The command line. It imports little, so that it answers at once."""

import errno
import logging
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import yaml

import hazardformer
from hazardformer.cli import options, project
from hazardformer.cli.options import FILE, FOLDER, PATH, group, option, settings, several, switch
from hazardformer.common import BEFORE_FITS, VERSION
from hazardformer.common.errors import WORKER_REPLACED, InputError, SuspectFile
from hazardformer.common.garbage import collect_rarely
from hazardformer.models import USUAL_MODELS

# Kedro adds the commands of `cli` to its own. Ours stay apart, or they would replace `kedro run`.
cli = click.Group()
cause_of_interest = group(
    "The outcome",
    option(
        "--cause",
        "report__cause_of_interest",
        "The cause of interest. It decides which model to use, and leads the report.  "
        "[default: all causes count]",
        metavar="NAME",
    ),
)


class RefusedFile(click.ClickException):
    """Its own exit status tells a scheduler that someone should check the export."""

    exit_code = 3


class Commands(click.Group):
    """The commands of `hazardformer`."""

    command_class = options.GroupedCommand

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command. Bad input ends it with a message, and not with a traceback."""
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        warnings.filterwarnings("ignore", WORKER_REPLACED)
        collect_rarely()
        try:
            return super().invoke(ctx)
        except SuspectFile as error:
            raise RefusedFile(str(error)) from None
        except (InputError, OSError, yaml.YAMLError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                message = (
                    "The disk is full. Earlier output is unchanged. Free some space, and run this "
                    "again."
                )
            raise click.ClickException(message) from None


@click.group(cls=Commands)
@click.version_option(VERSION)
def main() -> None:
    """Predict the risks of competing events, and check how good the predictions are."""


@contextmanager
def _printing(log: str) -> Iterator[None]:
    """Print what the pipeline's nodes write to a log."""
    logger = logging.getLogger(log)
    handler = logging.StreamHandler(sys.stdout)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        yield
    finally:
        logger.setLevel(logging.NOTSET)
        logger.removeHandler(handler)


@main.command()
@click.argument("cohort", type=PATH)
@click.option("--out", type=FILE, help="The file of settings to write, such as study.yml.")
@options.main
@options.outcome
@cause_of_interest
@options.study_design
@options.covariates
@options.visits
@options.file_format
@options.validation
@options.analyses
@options.report
def check(cohort: Path, out: Path | None, **given: Any) -> None:
    """Show how a cohort's file is read, and write its settings. Nothing is fitted.

    Edit the settings once, and give them to every other command with --config.
    """
    click.echo(hazardformer.check(cohort, out, **settings(given)))


@main.command()
@click.argument("cohort", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report and the models.")
@group(
    "Options",
    several(
        "--models",
        "models",
        f"The models to fit, or all.  [default: {', '.join(USUAL_MODELS)}]",
    ),
    switch("--elsa", "elsa", "COHORT is the folder of an ELSA download."),
)
@options.main
@options.outcome
@cause_of_interest
@options.study_design
@options.covariates
@options.visits
@options.file_format
@options.validation
@options.scoring
@options.analyses
@group(
    options.ANALYSES,
    several(
        "--added", "questions__added", "Measure what these columns add, by refitting without them."
    ),
)
@options.report
@group(
    "Where the fits run",
    options.WORKERS,
    option(
        "--dask", "compute__dask_address", "The address of a Dask scheduler.", metavar="ADDRESS"
    ),
)
def run(cohort: Path, out: Path, elsa: bool | None, **given: Any) -> None:
    """Fit, validate and compare models on a cohort.

    COHORT is a file with a row for each person: a time, an event and covariates.
    """
    with _printing(BEFORE_FITS):
        summary = hazardformer.run(cohort, out, "elsa" if elsa else "base", **settings(given))
    click.echo(f"\n{summary}")


@main.command()
@click.argument("model", type=PATH)
@click.argument("people", type=PATH)
@click.option(
    "--out",
    required=True,
    type=FILE,
    help="The file to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.",
)
@group(
    "Options",
    option(
        "--as-of",
        "prediction__as_of",
        "Predict from this day, with each person's history up to it.",
        metavar="DATE",
    ),
    option(
        "--given",
        "prediction__given",
        "A time, or a column of times, until which people are known to be event-free.",
        metavar="TIME|COLUMN",
    ),
    switch("--intervals", "prediction__intervals", "Add 95% limits, if the model has them."),
    switch(
        "--explain",
        "prediction__explain",
        "Also write what each covariate and code adds to each risk, to a second file.",
    ),
)
@options.main
@options.people
@options.visits
@group(options.HISTORIES, options.cohort_option("time_unit"))
@options.file_format
def predict(model: Path, people: Path, out: Path, **given: Any) -> None:
    """Write each person's risks to a file.

    MODEL is the folder of a saved model, or a store. PEOPLE is a file with the model's columns.
    """
    click.echo(hazardformer.predict(model, people, out, **settings(given)))


@main.command()
@click.argument("outcomes", type=PATH)
@click.argument("risks", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report.")
@group(
    "Options",
    option(
        "--fold",
        "evaluation__fold",
        "If the risks are cross-validated: the column of OUTCOMES with each person's fold.",
        metavar="COLUMN",
    ),
)
@options.main
@options.outcome
@cause_of_interest
@options.study_design
@options.other_columns
@options.file_format
@options.scoring
@options.analyses
@options.report
def evaluate(outcomes: Path, risks: Path, out: Path, **given: Any) -> None:
    """Score predicted risks from any model.

    OUTCOMES is a file with each person's id, time and event. RISKS is a file with the columns id,
    cause, time and risk, and perhaps model.
    """
    click.echo(hazardformer.evaluate_files(outcomes, risks, out, **settings(given)))


@main.command()
@click.argument("model", type=PATH)
@click.argument("cohort", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report.")
@group(
    "Options",
    switch(
        "--recalibrate",
        "questions__recalibrate",
        "Update the model's risks as far as this cohort's events justify, and save the result.",
    ),
)
@options.main
@options.outcome
@cause_of_interest
@options.study_design
@options.other_columns
@options.visits
@options.file_format
@options.scoring
@options.analyses
@options.report
@group("Where the fits run", options.WORKERS)
def validate(model: Path, cohort: Path, out: Path, **given: Any) -> None:
    """Score a saved model on a new cohort.

    MODEL is the folder of a saved model, or a store. COHORT is a file with outcomes and the
    model's columns.
    """
    click.echo(hazardformer.validate(model, cohort, out, **settings(given)))


@main.command()
@click.argument("cohort", type=PATH)
@click.option("--store", required=True, type=FOLDER, help="The folder of model versions.")
@group(
    "Options",
    option(
        "--model",
        "retraining__model",
        "The model to train.  [default: the store's, or at first transformer]",
        metavar="NAME",
    ),
    option(
        "--margin",
        "retraining__margin",
        "How much higher the new model's error may be, as a share, for it to be promoted.  "
        "[default: 0.01]",
        type=float,
    ),
    switch(
        "--accept",
        "retraining__accept",
        "Train although the file differs from the last one, because that is on purpose.",
    ),
)
@options.main
@options.outcome
@cause_of_interest
@options.study_design
@options.covariates
@options.visits
@options.file_format
@options.scoring
@options.report
@group("Where the fits run", options.WORKERS)
def retrain(cohort: Path, store: Path, **given: Any) -> None:
    """Train a new model, and put it in use if it is no worse.

    COHORT is the whole cohort as it is now. The store remembers the options for later runs.
    """
    click.echo(hazardformer.retrain(cohort, store, **settings(given)))


@main.command()
@click.argument("model", type=PATH)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8000,
    show_default=True,
    help="The port to listen on.",
)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(model: Path, port: int, host: str) -> None:
    """Serve a risk calculator as a web page.

    MODEL is the folder of a saved model, or a store. Programs can use POST /predict.
    """
    from hazardformer.production import serving

    serving.serve(model, host=host, port=port)


@main.command()
@click.argument("model", type=PATH)
@click.option("--out", required=True, type=FILE, help="The file to write, such as calculator.html.")
def export(model: Path, out: Path) -> None:
    """Write a risk calculator as one HTML file, which needs no server.

    MODEL is the folder of a saved Cox or Fine-Gray model, or a store. For other models, use serve.
    """
    click.echo(hazardformer.export(model, out))


@main.command()
@click.argument("folder", metavar="STORE", type=FOLDER)
def versions(folder: Path) -> None:
    """List a store's versions, and why each was put in use or not."""
    from hazardformer.production.store import Store

    store = Store.open(folder)
    click.echo(store.history())
    store.check_model_in_use()


@main.command()
@click.argument("folder", metavar="STORE", type=FOLDER)
@click.option(
    "--to", type=int, help="The version to use.  [default: the one that the current one replaced]"
)
def rollback(folder: Path, to: int | None) -> None:
    """Put an earlier version back in use."""
    click.echo(f"In use: version {hazardformer.rollback(folder, to)}")


@main.command()
@click.argument("folder", type=FOLDER)
def init(folder: Path) -> None:
    """Write a Kedro project of your own."""
    project.init(folder)
    click.echo(f"Project: {folder}")
    click.echo("In that folder, `kedro run` runs the pipelines, and `kedro viz run` draws them.")
    if not find_spec("kedro_viz"):
        click.echo("For the drawing, first run `pip install kedro-viz`.")


@main.command()
@click.argument("folder", type=FOLDER)
@click.option(
    "--format",
    "file_format",
    type=click.Choice(["stata", "spss", "tab"]),
    default="stata",
    show_default=True,
    help="The format of the files.",
)
@click.option(
    "--people",
    type=click.IntRange(100, 200_000),
    default=6000,
    show_default=True,
    help="The number of people.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="The random seed."
)
def simulate_elsa(folder: Path, file_format: str, people: int, seed: int) -> None:
    """Write simulated files that look like an ELSA download."""
    from hazardformer.cohort.elsa import generator

    generator.simulate_elsa(folder, file_format, people, seed)
    click.echo(f"Simulated files: {folder}")
