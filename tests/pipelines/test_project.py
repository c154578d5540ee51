"""The Kedro project: its configuration, its environments and its wheel."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import threading
import venv
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import nbformat
import pandas as pd
import pytest
from kedro.config import OmegaConfigLoader
from nbclient import NotebookClient
from support import CHEAP, ROOT, people, refusal, written

from hazardformer import InputError, settings
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.datasets.parameters import check_settings
from hazardformer.models import MODELS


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


def test_retraining_and_prediction_are_pipelines_too(project):
    files = (
        f"files.cohort={written(people(), project / 'c.csv')},files.store=store,files.model=store"
    )
    kedro(
        project,
        "run",
        "--pipelines",
        "retraining",
        "--params",
        f"{files},retraining.model=cox,compute.workers=1",
    )
    kedro(project, "run", "--pipelines", "prediction", "--params", files)
    assert pd.read_csv(project / "data/07_model_output/risks.csv")["id"].nunique() == 200


def test_from_the_wheel_to_a_project_in_kedro_viz(tmp_path, browser):
    """The wheel gets an environment of its own, which borrows only the dependencies."""
    env = os.environ | {"KEDRO_ENV": "stray"}

    def call(*arguments, folder=tmp_path, env=None):
        subprocess.run(arguments, cwd=folder, env=env, check=True)

    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=ROOT)
    venv.create(tmp_path / "venv")
    python, program = tmp_path / "venv/bin/python", tmp_path / "venv/bin/hazardformer"
    call(
        sys.executable,
        "-m",
        "pip",
        "--python",
        python,
        "install",
        "--no-deps",
        "--no-index",
        *tmp_path.glob("*.whl"),
    )
    (site,) = tmp_path.glob("venv/lib/*/site-packages")
    (site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    call(program, "run", written(people(), tmp_path / "c.csv"), "--out", "out", *CHEAP, env=env)
    assert "Cox beats" in (tmp_path / "out/report.html").read_text()

    project = tmp_path / "mine"
    call(program, "init", project)
    call(
        python,
        "-m",
        "kedro",
        "run",
        "--params",
        "models=cox,validation.folds=2,compute.workers=1",
        folder=project,
    )
    assert "circulatory death" in (project / "data/08_reporting/report.html").read_text()
    call(python, "-m", "kedro", "viz", "build", "--include-previews", folder=project)
    graph = json.loads((project / "build/api/main").read_text())
    assert graph["layers"] == [
        "raw",
        "primary",
        "model_input",
        "models",
        "model_output",
        "reporting",
    ]
    details = {
        n["name"]: json.loads((project / "build/api/nodes" / n["id"]).read_text())
        for n in graph["nodes"]
        if n["type"] == "data"
    }
    previews = {
        name: found["preview_type"] for name, found in details.items() if found.get("preview")
    }
    assert previews == {"metrics": "TablePreview", "figures": "ImagePreview"}

    handler = partial(SimpleHTTPRequestHandler, directory=project / "build")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        page = browser[0]
        page.goto(f"http://127.0.0.1:{server.server_port}/?expandAllPipelines=true")
        tasks = page.locator(".pipeline-node--task")
        tasks.filter(has_text="deephit").wait_for(state="attached")
        assert set(MODELS) <= {text.strip() for text in tasks.all_text_contents()}
        server.shutdown()


def test_init_replaces_nothing(tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "already has README.md" in refusal("init", tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_notebooks_run(path, tmp_path):
    notebook = NotebookClient(
        nbformat.read(path, 4), resources={"metadata": {"path": tmp_path}}
    ).execute()
    assert "image/png" in notebook.cells[-1].outputs[-1].data
