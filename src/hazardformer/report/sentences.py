"""The sentences of the report, which are Jinja macros in `templates/*.jinja`.

A macro returns plain text. Only the page's own template writes HTML, and it escapes all text.
"""

import re
from collections.abc import Callable
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined, pass_context, select_autoescape

from hazardformer.common import cells
from hazardformer.common.labels import StudyLabels
from hazardformer.report.model_labels import model_as_subject, model_in_sentence, model_label

Say = Callable[..., str]
HIDDEN = "hidden"  # stands in a cell that disclosure control hides
EMPTY = "\N{EN DASH}"  # stands in a cell that has no value
_LAYOUT = re.compile(r"[ \n]+")


def sentences(template: str, labels: StudyLabels) -> Say:
    """Return `say(macro, *arguments)`, which gives the text of one of a template's macros."""
    shared = {"labels": labels, "smallest": labels.smallest_cell, "HIDDEN": HIDDEN, "EMPTY": EMPTY}
    macros = TEMPLATES.get_template(f"{template}.jinja").make_module(shared)

    def say(macro: str, *arguments: Any, **keywords: Any) -> str:
        text = getattr(macros, macro)(*arguments, **keywords)
        return _LAYOUT.sub(" ", text).strip()

    return say


def _p_equals(p: float) -> str:
    """Write "p = 0.03" or "p < 0.001"."""
    return "p < 0.001" if p < cells.SMALLEST_P else f"p = {cells.p_value(p)}"


TEMPLATES = Environment(
    loader=PackageLoader("hazardformer.report"),
    autoescape=select_autoescape(["html"]),
    undefined=StrictUndefined,
)
TEMPLATES.filters |= {
    "cause": pass_context(lambda context, cause: context["labels"].cause(cause)),
    "column": pass_context(lambda context, name: context["labels"].plain_column(name)),
    "time": pass_context(lambda context, time: context["labels"].time(time)),
    "model": model_label,
    "model_in_sentence": model_in_sentence,
    "model_as_subject": model_as_subject,
    "joined": cells.joined,
    "thousands": "{:,.0f}".format,
    "percent": cells.percent,
    "exact_percent": lambda share: f"{100 * share:g}%",
    "p_equals": _p_equals,
}
