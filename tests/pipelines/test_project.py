"""The Kedro project: its configuration, its environments and its wheel."""

import json
import os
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
from support import CHEAP, ROOT, command, people, refusal, written

from hazardformer import InputError, settings
from hazardformer.cohort.layout import Layout
from hazardformer.cohort.splits import Validation
from hazardformer.datasets.schema import check_settings
from hazardformer.models import MODELS


def configuration(env="base", **overrides):
    return OmegaConfigLoader(str(ROOT / "conf"), env, overrides, **settings.CONFIG_LOADER_ARGS)


def checked(env="base", **overrides):
    return check_settings(configuration(env, **overrides)["parameters"], MODELS)


@pytest.mark.parametrize("env", ["synthetic", "paper", "test", "elsa"])
def test_each_environment_is_valid_and_has_its_own_folders(env):
    assert checked(env)["files"].reports == f"data/08_reporting/{env}"
    catalog = configuration(env)["catalog"]
    assert catalog["report"]["filepath"] == f"data/08_reporting/{env}/report.html"
    assert catalog["folds"]["filepath"] == f"data/05_model_input/{env}/folds.parquet"


def test_the_parameters_hold_the_defaults_of_python():
    found = checked()
    assert (found["cohort"], found["validation"]) == (Layout(), Validation())
    for name, kind in MODELS.items():
        assert kind(**found[name]).get_params() == kind().get_params()


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ({"sead": 1}, "'sead': no such setting"),
        ({"transformer": {"widht": 1}}, "'transformer.widht': no such setting"),
        ({"deephit": {"epochs": 0}}, "'deephit.epochs'"),
        ({"cox": {"steps": 201}}, "'cox.steps'.*200"),
        ({"models": ["cocks"]}, "no model cocks"),
        ({"cohort": {"last_contact": "a"}}, "needs the column of each cause"),
    ],
)
def test_a_wrong_setting_is_named(override, message):
    with pytest.raises(InputError, match=message):
        checked(**override)


def test_every_dataset_has_a_layer_and_only_aggregates_a_preview():
    for name, entry in configuration()["catalog"].items():
        assert entry["metadata"]["kedro-viz"]["layer"]
        assert entry["metadata"]["kedro-viz"]["preview"] is (name in ("metrics", "figures"))


def test_from_the_wheel_to_a_project_in_kedro_viz(tmp_path, browser):
    """The wheel gets an environment of its own, which borrows only the dependencies."""
    env = os.environ | {"KEDRO_ENV": "stray"}

    def call(*arguments, folder=tmp_path, env=None):
        subprocess.run(arguments, cwd=folder, env=env, check=True)

    call(sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path, folder=ROOT)
    venv.create(tmp_path / "venv")
    python = tmp_path / "venv/bin/python"
    program = tmp_path / "venv/bin/hazardformer"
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
    out = tmp_path / "out"
    assert "Cox beats" in (out / "report.html").read_text()

    project = tmp_path / "mine"
    call(program, "init", project)
    written(people(), project / "c.csv")
    (project / "conf/local/parameters.yml").write_text(
        "files: {cohort: c.csv}\nmodels: [cox]\nvalidation: {folds: 2}\n"
        "evaluation: {horizons: [5]}\ncompute: {workers: 1}"
    )
    call(python, "-m", "kedro", "run", "--runner", "ParallelRunner", folder=project)
    theirs, ours = (pd.read_csv(p / "metrics.csv") for p in (project / "data/08_reporting", out))
    pd.testing.assert_frame_equal(theirs, ours[ours["model"] == "cox"].reset_index(drop=True))
    call("git", "init", "-q", folder=project)
    call("git", "check-ignore", "conf/local/parameters.yml", "data/03_primary", folder=project)
    call(python, "-m", "kedro", "viz", "build", "--include-previews", folder=project)
    graph = json.loads((project / "build/api/main").read_text())
    assert graph["layers"] == [
        "raw",
        "primary",
        "model_input",
        "models",
        "model_output",
        "reporting",
        "validated_models",
    ]
    details = {
        n["name"]: json.loads((project / "build/api/nodes" / n["id"]).read_text())
        for n in graph["nodes"]
        if n["type"] in ("data", "task")
    }
    assert all("def run(" in details[name]["code"] for name in MODELS)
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


def test_a_project_from_init_has_the_entry_point_that_its_wheel_needs(tmp_path):
    command("init", tmp_path)
    arguments = [sys.executable, "-m", "hazardformer_project", "--help"]
    assert b"--pipelines" in subprocess.check_output(arguments, cwd=tmp_path / "src")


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
