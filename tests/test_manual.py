"""Every example in the manual runs, and every public name is documented."""

import inspect
import re
import shlex

import pytest
from support import ROOT, command

import hazardformer

# The blocks of adding-a-model.md are the files of a project, which test_extending.py runs.
PAGES = [
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if page.name != "adding-a-model.md"
]
BLOCK = re.compile(r"^```(python|sh)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PUBLIC = {name: getattr(hazardformer, name) for name in hazardformer.__all__}


def commands_in(block):
    """Return the arguments of each `hazardformer` line but `serve`, which never ends."""
    lines = [shlex.split(line, comments=True) for line in block.replace("\\\n", " ").splitlines()]
    return [words[1:] for words in lines if words[:1] == ["hazardformer"] and words[1] != "serve"]


@pytest.mark.filterwarnings("ignore::hazardformer.RangeWarning")
@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text())],
    ids=lambda page: str(page.relative_to(ROOT)),
)
def test_the_examples_of_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "__main__"}
    for language, block in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(block, page.name, "exec"), namespace)
        else:
            for arguments in commands_in(block):
                command(*arguments)


def undocumented_parameters(function, docstring):
    named = {
        name.strip("* ")
        for line in re.findall(r"^([\w*, ]+?)(?: : .*)?\n {4}\S", docstring, re.MULTILINE)
        for name in line.split(",")
    }
    return set(inspect.signature(function).parameters) - named - {"self"}


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_has_its_parameters_result_and_example(name):
    public = PUBLIC[name]
    docstring = inspect.getdoc(public)
    assert "Examples\n--------\n" in docstring
    if inspect.isfunction(public):
        assert "Returns\n-------\n" in docstring
    if not (inspect.isclass(public) and issubclass(public, Exception)):
        assert not undocumented_parameters(public, docstring)
