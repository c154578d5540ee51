"""Sphinx's settings for the manual. `make docs` builds it."""

import re

from hazardformer import __version__

project = "hazardformer"
release = __version__
copyright = "the hazardformer developers"

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
exclude_patterns = ["_build"]
html_theme = "furo"
html_title = "hazardformer"
default_role = "code"

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3

autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give the types, in plainer words
autodoc_inherit_docstrings = False
napoleon_use_ivar = True


def add_navigation(app, page, source):
    """Make the sidebar from the links under each heading of index.md, which stays Markdown."""
    if page != "index":
        return
    for section in source[0].split("\n## ")[1:]:
        caption = section.splitlines()[0]
        pages = "\n".join(re.findall(r"\]\(([\w/-]+)\.md\)", section))
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def is_skipped(app, kind, name, member, skip, options):
    """Leave out the methods that scikit-learn adds for its metadata routing."""
    return True if re.fullmatch(r"set_\w+_request", name) else None


def setup(app):
    app.connect("autodoc-skip-member", is_skipped)
    app.connect("source-read", add_navigation)
