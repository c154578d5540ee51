"""Data and shortcuts that the tests share."""

from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from tqdm import tqdm

from hazardformer.cli import main
from hazardformer.models import MODELS

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared folder is absent")

QUICK = {
    "transformer": {"updates": 150, "chains": 2},
    "paper_transformer": {"epochs": 3},
    "deephit": {"epochs": 3},
    "boosting": {"rounds": 30},
}
# Options for a run of a second or two.
CHEAP = ["--models", "cox,aalen_johansen", "--workers", "1", "--folds", "2", "--horizons", "5"]


def quick(name, **parameters):
    """A model with little training."""
    return MODELS[name](**QUICK.get(name, {}) | parameters)


def people(n=200, seed=0):
    """A cohort as users have it: ids, numbers, text and gaps, with two causes."""
    random = np.random.default_rng(seed)
    age, marker = random.integers(50, 90, n), random.lognormal(size=n).round(2)
    sex, region = random.choice(["F", "M"], n), random.choice(["north", "south", "west"], n)
    rates = np.column_stack([0.06 * np.exp((age - 70) / 15), 0.04 * (1 + (sex == "M"))])
    latent = np.column_stack([random.uniform(0, 25, n), random.exponential(1 / rates)])
    marker[random.uniform(size=n) < 0.1] = np.nan
    columns = {"age": age, "marker": marker, "sex": sex, "region": region}
    return pd.DataFrame(
        {"id": range(101, 101 + n), "time": latent.min(1).round(2), "event": latent.argmin(1)}
        | columns
    )


def until(data, end):
    """The export of a day on which follow-up has reached `end`."""
    return data.assign(
        time=data["time"].clip(upper=end), event=data["event"] * (data["time"] <= end)
    )


def outcomes(time, event):
    return pd.DataFrame({"time": time, "event": event})


def written(frame, path):
    frame.to_csv(path, index=False)
    return path


def command(*arguments):
    """Run a command that must succeed, and return what it printed."""
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def refusal(*arguments):
    """Run a command that must end with a message, and return that."""
    with patch("hazardformer.common.jobs.tqdm", wraps=tqdm) as progress:
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code != 0
    assert all(call.kwargs["unit"] != "fit" for call in progress.mock_calls), "training had begun"
    return result.output
