"""A Kedro project of the user's own, around the installed package."""

from pathlib import Path

from hazardformer.common.errors import InputError, listed
from hazardformer.resources import CONF

_PACKAGE = "src/hazardformer_project"
_FILES = {
    "pyproject.toml": """\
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
""",
    ".telemetry": "consent: false\n",
    ".gitignore": "/data/\n/conf/local/*\n!/conf/local/.gitkeep\n/build/\n.viz/\n__pycache__/\n",
    "conf/local/.gitkeep": "",
    f"{_PACKAGE}/__init__.py": "",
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
