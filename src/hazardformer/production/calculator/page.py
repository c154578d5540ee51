"""The calculator as one HTML text, with its style and its scripts inside."""

from base64 import b64encode
from dataclasses import asdict
from hashlib import sha256
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from hazardformer.common.cells import interval
from hazardformer.production.calculator.description import Description

_ASSETS = files(__package__) / "assets"
_TEMPLATES = Environment(
    loader=PackageLoader(__package__, "assets"),
    autoescape=True,
    undefined=StrictUndefined,
)
_TEMPLATES.filters["score"] = lambda score: interval(
    *(float("nan") if end is None else end for end in (score.value, score.lower, score.upper)),
    style=".2f",
)
_FOR_THE_SCRIPT = ("covariates", "time", "entry", "history")


def calculator_page(description: Description, equation: dict[str, Any] | None = None) -> str:
    """Return a page that evaluates the tables of an `equation`, or without them asks its server."""
    engine = "server.js" if equation is None else "equation.js"
    names = ["words.js", "reading.js", "result.js", engine, "page.js"]
    script = "\n".join((_ASSETS / name).read_text("utf-8") for name in names)
    data = {key: own for key, own in asdict(description).items() if key in _FOR_THE_SCRIPT}
    data["causes"] = [{"number": cause.number, "name": cause.name} for cause in description.causes]
    return _TEMPLATES.get_template("calculator.html").render(
        about=description,
        is_served=equation is None,
        data=data | {"fingerprint": description.fingerprint, "equation": equation},
        script=script,
        script_hash=b64encode(sha256(script.encode()).digest()).decode(),
    )


def notice_page(reason: str) -> str:
    """Return the page that stands in for a calculator whose model cannot be read."""
    return _TEMPLATES.get_template("notice.html").render(reason=reason)
