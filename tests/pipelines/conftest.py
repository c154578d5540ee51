import os
import sys

import pytest
from kedro.framework.project import settings
from kedro.framework.startup import bootstrap_project
from support import command, people, written


@pytest.fixture
def project(tmp_path, monkeypatch, no_figures):
    """A folder from `init`, with a small cohort and cheap settings in conf/local."""
    command("init", tmp_path)
    written(people(), tmp_path / "c.csv")
    (tmp_path / "conf/local/parameters.yml").write_text(
        "files: {cohort: c.csv}\nmodels: [cox, aalen_johansen]\nvalidation: {folds: 2}\n"
        "evaluation: {horizons: [5], attribution_people: 8}\ncompute: {workers: 1}\n"
    )
    monkeypatch.setattr(sys, "path", sys.path.copy())
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))
    yield tmp_path
    for name in [name for name in sys.modules if name.startswith("hazardformer_project")]:
        del sys.modules[name]


@pytest.fixture
def kedro_run(project):
    """What `kedro run` does in the project, without a new process."""

    def job(params=None, env=None, **selection):
        bootstrap_project(project)
        with settings.SESSION_CLASS.create(project, False, env, params) as session:
            return session.run(**selection)

    return job
