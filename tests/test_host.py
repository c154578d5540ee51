"""Calling us changes nothing in the program that does."""

import subprocess
import sys
from typing import get_args, get_type_hints, is_typeddict

import pandas as pd
import polars as pl
import pytest
from support import people, written

from hazardformer import InputError, evaluate_files, predict, read_cohort, retrain, run, validate
from hazardformer.datasets.schema import Settings

CHEAP = {
    "models": ["cox"],
    "validation": {"folds": 2},
    "evaluation": {"horizons": [5]},
    "compute": {"workers": 1},
}
HOST = f"""
import atexit, gc, logging, os, sys, warnings
from omegaconf import OmegaConf

OmegaConf.register_new_resolver("merged", lambda: "the host's own")
logging.basicConfig(filename="host.log", filemode="w", level=logging.WARNING)


def state():
    hooks = (sys.excepthook, sys.displayhook, warnings.showwarning)
    resolvers = [OmegaConf.has_resolver(name) for name in ("oc.env", "globals", "bundled")]
    resolvers.append(OmegaConf.create({{"a": "${{merged:}}"}}).a)
    return hooks, resolvers, logging.root.handlers[:], logging.root.level, os.getcwd()


before = state()
from hazardformer import run  # SciPy adds two filters of its own as it is imported
from hazardformer.plotting.figures import Plot

Plot.files = lambda plot: {{plot.name + ".svg": b""}}
filters, environment = warnings.filters[:], dict(os.environ)
run("c.csv", "out", **{CHEAP})
assert (state(), warnings.filters) == (before, filters)
assert not any("KEDRO" in name for name in os.environ.keys() - environment.keys())
assert sys.modules["kedro.framework.project"].PACKAGE_NAME is None
logging.warning("still logging")
warnings.warn("still warning")
atexit._run_exitfuncs()
assert gc.get_freeze_count() == 0
"""


def test_a_run_leaves_logging_warnings_hooks_and_kedro_as_they_were(tmp_path):
    written(people(), tmp_path / "c.csv")
    host = subprocess.run(
        [sys.executable, "-c", HOST], cwd=tmp_path, capture_output=True, text=True
    )
    assert host.returncode == 0, host.stderr
    assert "still warning" in host.stderr
    assert (tmp_path / "host.log").read_text() == "WARNING:root:still logging\n"


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("frame", [people(), pl.from_pandas(people())])
def test_a_frame_gives_what_its_file_gives(frame, tmp_path):
    for name, source in (("frame", frame), ("file", written(people(), tmp_path / "c.csv"))):
        run(source, tmp_path / name, **CHEAP)
        predict(tmp_path / name / "model", source, tmp_path / name / "risks.csv")
    for table in ("metrics.csv", "risks.csv"):
        pd.testing.assert_frame_equal(
            *(pd.read_csv(tmp_path / n / table) for n in ("frame", "file"))
        )


def test_a_lazy_frame_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="Collect a lazy frame"):
        read_cohort(pl.from_pandas(people()).lazy())


@pytest.mark.parametrize("job", [run, predict, evaluate_files, validate, retrain])
def test_each_group_of_settings_shows_real_keys_and_is_documented(job):
    for name, hint in get_type_hints(job).items():
        if name not in Settings.model_fields:
            continue
        assert name in job.__doc__
        keys = get_args(hint)[0]
        if is_typeddict(keys):
            declared = Settings.model_fields[name].annotation.model_fields
            fields = {field.alias or key: field for key, field in declared.items()}
            set_by_the_job = fields if name == "files" else {"file", "change_settings", "columns"}
            assert keys.__annotations__.keys() <= fields.keys()
            assert fields.keys() - keys.__annotations__.keys() <= set(set_by_the_job)


def test_no_cohort_is_not_the_bundled_cohort(tmp_path):
    with pytest.raises(InputError, match="Give a path for cohort"):
        run(None, tmp_path)


@pytest.mark.usefixtures("no_figures")
def test_a_path_that_looks_like_an_interpolation_stays_as_it_is(tmp_path):
    folder = tmp_path / "${seed} \\${x}"
    folder.mkdir()
    run(written(people(), folder / "${c}.csv"), tmp_path / "out", **CHEAP)
    predict(tmp_path / "out/model", people(), folder / "${r}.csv")
    assert (folder / "${r}.csv").exists()
