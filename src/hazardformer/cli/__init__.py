"""The command line. It imports little, so that it answers at once."""

import atexit
import errno
import gc
import sys
import warnings
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import click
import yaml

import hazardformer
from hazardformer.cli import options, project
from hazardformer.cli.options import FILE, FOLDER, PATH, settings, several, switch
from hazardformer.common import VERSION
from hazardformer.common.errors import WORKER_REPLACED, InputError, SuspectFile

# Kedro adds the commands of `cli` to its own. Ours stay apart, or they would replace `kedro run`.
cli = click.Group()


class Suspect(click.ClickException):
    """Tells a scheduler that the export needs a look."""

    exit_code = 3


class Commands(click.Group):
    """Ends with a message, not a traceback, on bad input."""

    def invoke(self, ctx: click.Context) -> Any:
        sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
        warnings.filterwarnings("ignore", WORKER_REPLACED)
        atexit.register(gc.freeze)  # or the exit takes a second, to collect torch's objects
        try:
            return super().invoke(ctx)
        except (InputError, OSError, yaml.YAMLError) as error:
            message = str(error)
            if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
                message = (
                    "The output's disk is full. What was there is kept: free some space, and run "
                    "this again."
                )
            kind = Suspect if isinstance(error, SuspectFile) else click.ClickException
            raise kind(message) from None


@click.group(cls=Commands)
@click.version_option(VERSION)
def main() -> None:
    """Predict the risks of competing events, and judge the predictions."""


@main.command()
@click.argument("cohort", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report and the models.")
@several("--models", "models", "Which models to fit.  [default: all]")
@options.outcome
@options.common
@options.covariates
@options.measurements
@options.design
@options.questions
@several(
    "--added", "questions__added", "Measure what these columns add, by refitting without them."
)
@click.option("--elsa", is_flag=True, help="COHORT is the folder of an ELSA download.")
@options.workers
@click.option("--dask", "compute__dask_address", help="Fit on the Dask cluster at this address.")
def run(cohort: Path, out: Path, elsa: bool, **given: Any) -> None:
    """Fit, validate and compare the models on a cohort."""
    click.echo("\n" + hazardformer.run(cohort, out, "elsa" if elsa else "base", **settings(given)))


@main.command()
@click.argument("model", type=PATH)
@click.argument("people", type=PATH)
@click.option(
    "--out",
    required=True,
    type=FILE,
    help="The file to write: .csv, .tsv, .csv.gz, .parquet or .xlsx.",
)
@click.option(
    "--given",
    "prediction__given",
    metavar="TIME|COLUMN",
    help="Until when people are known to be event-free.",
)
@switch("--intervals", "prediction__intervals", "Add 95% limits, if the model has them.")
@switch(
    "--explain",
    "prediction__explain",
    "Also write what each covariate adds to each risk, to a file beside OUT.",
)
@options.common
@options.measurements
def predict(model: Path, people: Path, out: Path, **given: Any) -> None:
    """Write each person's risks, from a saved model or a store."""
    click.echo(hazardformer.predict(model, people, out, **settings(given)))


@main.command()
@click.argument("outcomes", type=PATH)
@click.argument("risks", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report.")
@click.option(
    "--fold", "evaluation__fold", help="For cross-validated risks: the outcomes' column of folds."
)
@options.outcome
@options.common
@options.questions
def evaluate(outcomes: Path, risks: Path, out: Path, **given: Any) -> None:
    """Score the risks of any models."""
    click.echo(hazardformer.evaluate_files(outcomes, risks, out, **settings(given)))


@main.command()
@click.argument("model", type=PATH)
@click.argument("cohort", type=PATH)
@click.option("--out", required=True, type=FOLDER, help="The folder for the report.")
@switch(
    "--recalibrate",
    "questions__recalibrate",
    "Update each cause's level and slope, and save that model to OUT/model.",
)
@options.outcome
@options.common
@options.measurements
@options.questions
def validate(model: Path, cohort: Path, out: Path, **given: Any) -> None:
    """Score a saved model or a store on a new cohort."""
    click.echo(hazardformer.validate(model, cohort, out, **settings(given)))


@main.command()
@click.argument("cohort", type=PATH)
@click.option("--store", required=True, type=FOLDER, help="The folder of versions.")
@click.option("--model", "retraining__model", help="Which model to train.  [default: transformer]")
@click.option(
    "--margin",
    "retraining__margin",
    type=float,
    help="How much worse a promoted model may be.  [default: 0.01]",
)
@switch(
    "--accept",
    "retraining__accept",
    "The file differs from the last on purpose: train on it, and record that.",
)
@options.outcome
@options.common
@options.covariates
@options.measurements
@options.workers
def retrain(cohort: Path, store: Path, **given: Any) -> None:
    """Train a candidate, and put it in use if it is no worse."""
    click.echo(hazardformer.retrain(cohort, store, **settings(given)))


@main.command()
@click.argument("model", type=PATH)
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
def serve(model: Path, port: int, host: str) -> None:
    """Serve a risk calculator for a saved model or a store, with POST /predict."""
    if not (find_spec("fastapi") and find_spec("uvicorn")):
        raise InputError('This needs the extra `serve`. In a clone: pip install ".[serve]"')
    from hazardformer.production import serving

    serving.serve(model, host=host, port=port)


@main.command()
@click.argument("folder", metavar="STORE", type=FOLDER)
def versions(folder: Path) -> None:
    """List a store's versions, and why each was promoted or not."""
    from hazardformer.production.store import Store

    click.echo(Store.open(folder).history())


@main.command()
@click.argument("folder", metavar="STORE", type=FOLDER)
@click.option(
    "--to", type=int, help="Any version.  [default: the one that the current one replaced]"
)
def rollback(folder: Path, to: int | None) -> None:
    """Put an earlier version back in use."""
    click.echo(f"In use: version {hazardformer.rollback(folder, to)}")


@main.command()
@click.argument("folder", type=FOLDER)
def init(folder: Path) -> None:
    """Write a Kedro project of your own."""
    project.init(folder)
    needs = "" if find_spec("kedro_viz") else ", after `pip install kedro-viz`"
    click.echo(f"Project: {folder}\nIn it, use `kedro run`, and `kedro viz run`{needs}.")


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
    """Write simulated files in ELSA's layout."""
    from hazardformer.cohort.elsa import generator

    generator.simulate_elsa(folder, file_format, people, seed)
    click.echo(f"Simulated files: {folder}")
