"""A Kedro project of the user's own, around the installed package."""

from pathlib import Path

from hazardformer.common.errors import InputError, listed
from hazardformer.resources import CONF

_PACKAGE = "src/hazardformer_project"
_FILES = {
    "pyproject.toml": """\
# hazardformer is not on PyPI, where its name could fetch another package, so it is not listed here.
[project]
name = "hazardformer_project"
version = "0.1.0"

[tool.kedro]
package_name = "hazardformer_project"
project_name = "hazardformer"
kedro_init_version = "1.7.0"
source_dir = "src"
""",
    "README.md": """\
# A hazardformer project

Name your file under `files.cohort` in `conf/local/parameters.yml`, which git ignores, or in
`conf/base/parameters.yml`. Until you do, the project runs on flchain, a public cohort.

```sh
kedro run       # writes data/08_reporting/report.html
kedro viz run   # needs the package kedro-viz
```

To run it elsewhere, `kedro package` writes a wheel and the configuration, without the settings in
`conf/local/`, to `dist/`. Where hazardformer is already installed:

```sh
pip install hazardformer_project-0.1.0-py3-none-any.whl
tar -xzf conf-hazardformer_project.tar.gz
python -m hazardformer_project   # takes the options of `kedro run`
```
""",
    ".telemetry": "consent: false\n",
    ".gitignore": """\
/data/
/conf/local/*
!/conf/local/.gitkeep
/build/
/dist/
*.egg-info/
.viz/
__pycache__/
""",
    "conf/local/.gitkeep": "",
    f"{_PACKAGE}/__init__.py": "",
    f"{_PACKAGE}/__main__.py": '''\
"""`kedro run` for the wheel that `kedro package` builds."""

from kedro.framework.cli.utils import find_run_command
from kedro.framework.project import configure_project

if __name__ == "__main__":
    configure_project(__package__)
    find_run_command(__package__)()
''',
    f"{_PACKAGE}/settings.py": "from hazardformer.settings import *  # noqa: F403\n",
    f"{_PACKAGE}/pipeline_registry.py": '''\
from hazardformer import pipeline_registry


def register_pipelines():
    """List your own model classes in `models`, and add your own pipelines to the result.

    `features` takes a Pipeline from the DataFrame `cohort_table` to `cohort_features`.
    """
    return pipeline_registry.register_pipelines(models=[], features=None)
''',
}


def init(folder: Path) -> None:
    """Write the project, with a copy of the configuration. No file is replaced."""
    files = {name: text.encode() for name, text in _FILES.items()}
    for path in CONF.rglob("*.yml"):
        inside = path.relative_to(CONF)
        if inside.parts[0] != "local":
            files[f"conf/{inside.as_posix()}"] = path.read_bytes()
    taken = [name for name in files if (folder / name).exists()]
    if taken:
        raise InputError(f"{folder} already has {listed(taken)}. Choose a new or empty folder.")
    (folder / "data/01_raw").mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
