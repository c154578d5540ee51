"""The Kedro project: its configuration, its environments and its wheel."""

import os
import shutil
import subprocess
import sys
import zipfile

import nbformat
import pandas as pd
import pytest
from kedro.config import OmegaConfigLoader
from nbclient import NotebookClient
from support import CHEAP, ROOT, people, written

from hazardformer import InputError, settings
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.models import MODELS
from hazardformer.parameters import check_settings


def configuration(env="base", **overrides):
    return OmegaConfigLoader(settings.CONF_SOURCE, env, overrides, **settings.CONFIG_LOADER_ARGS)


@pytest.mark.parametrize("env", ["synthetic", "paper", "test", "elsa"])
def test_each_environment_is_valid_and_has_its_own_folder(env):
    assert (
        check_settings(configuration(env)["parameters"]).files.reports == f"data/08_reporting/{env}"
    )
    assert (
        configuration(env)["catalog"]["report"]["filepath"]
        == f"data/08_reporting/{env}/report.html"
    )


def test_the_parameters_hold_the_defaults_of_python():
    checked = check_settings(configuration()["parameters"])
    assert (checked.cohort, checked.validation) == (Layout(), Validation())
    assert all(
        checked.estimator(name).get_params() == kind().get_params() for name, kind in MODELS.items()
    )


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"sead": 1}, "'sead': no such setting"),
        ({"transformer": {"widht": 1}}, "'transformer.widht': no such setting"),
        ({"deephit": {"epochs": 0}}, "'deephit.epochs'"),
        ({"cox": {"steps": 201}}, "'cox.steps'.*200"),
        ({"models": ["cocks"]}, "no model cocks"),
        ({"cohort": {"entry": "a"}}, "need all of entry"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        check_settings(configuration(**override)["parameters"])


def test_every_dataset_has_a_layer_and_only_aggregates_a_preview():
    for name, entry in configuration()["catalog"].items():
        assert entry["metadata"]["kedro-viz"]["layer"]
        assert entry["metadata"]["kedro-viz"]["preview"] is (name in ("metrics", "figures"))


@pytest.fixture
def project(tmp_path):
    for name in ("conf", "src"):
        shutil.copytree(ROOT / name, tmp_path / name)
    for name in ("pyproject.toml", ".telemetry"):
        shutil.copy(ROOT / name, tmp_path)
    return tmp_path


def kedro(project, *arguments):
    subprocess.run([sys.executable, "-m", "kedro", *arguments], cwd=project, check=True)


def test_kedro_run_with_a_study_then_with_fewer_models(project):
    out = project / "data/08_reporting/test"
    kedro(project, "run", "--env", "test", "--params", "study.sizes=200,study.repeats=2")
    metrics = pd.read_csv(out / "metrics.csv")
    assert metrics.query("metric == 'hazard_mae'").groupby(
        "model"
    ).size().to_dict() == dict.fromkeys(MODELS, 3)
    assert list(pd.read_csv(out / "tables/study_hazard_mae.csv"))[2:] == list(MODELS)
    kedro(project, "run", "--env", "test", "--params", "models=cox")
    assert set(pd.read_csv(out / "metrics.csv")["model"]) == {"cox"}
    assert not (out / "tables/study_hazard_mae.csv").exists()
    assert [p.name for p in (project / "data/06_models/test/transformer").iterdir()] == [
        "skipped.txt"
    ]


def test_kedro_viz_shows_pipelines_and_layers(project):
    kedro(project, "viz", "build")
    graph = pd.read_json(project / "build/api/main", typ="series")
    assert {"data_processing", "modeling", "reporting"} <= {
        pipeline["id"] for pipeline in graph["pipelines"]
    }
    assert graph["layers"] == [
        "raw",
        "primary",
        "model_input",
        "models",
        "model_output",
        "reporting",
    ]


def test_the_wheel_runs_away_from_the_checkout(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path],
        cwd=ROOT,
        check=True,
    )
    zipfile.ZipFile(next(tmp_path.glob("*.whl"))).extractall(tmp_path / "site")
    assert (tmp_path / "site/hazardformer/data/flchain.csv").exists()
    arguments = ["run", written(people(), tmp_path / "c.csv"), "--out", "out", *CHEAP]
    env = os.environ | {"PYTHONPATH": str(tmp_path / "site"), "KEDRO_ENV": "stray"}
    subprocess.run(
        [sys.executable, "-m", "hazardformer", *arguments], cwd=tmp_path, env=env, check=True
    )
    assert "Cox beats" in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path, tmp_path):
    notebook = NotebookClient(
        nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}
    ).execute()
    assert notebook.cells[-1].outputs
