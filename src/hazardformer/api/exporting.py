"""Writing a model as a calculator that needs no server."""

from pathlib import Path

from hazardformer.api.keywords import File
from hazardformer.common.errors import InputError, listed
from hazardformer.common.writing import Output
from hazardformer.disclosure.shared_calculator import share_calculator
from hazardformer.disclosure.shared_equations import LARGEST_DIFFERENCE
from hazardformer.models import RiskModel
from hazardformer.production.calculator.description import Description
from hazardformer.production.calculator.page import calculator_page
from hazardformer.production.store import load_with_version


def export(model: File, out: File) -> str:
    """Write a risk calculator as one HTML file, which can be published beside a paper.

    This is the command ``hazardformer export``. The page computes in the browser from the tables
    of the published equation. It loads nothing and sends nothing.

    Parameters
    ----------
    model : path
        The folder of a saved `CauseSpecificCox` or `FineGray` without visits, or a store.
    out : path
        The file to write, such as ``calculator.html``. A file of your own is never replaced.

    Returns
    -------
    str
        A summary, with anything that the page leaves out.

    Raises
    ------
    InputError
        If the model has no equation that may be published, or too few events for an accurate one.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import CauseSpecificCox, export, simulate
    >>> cohort = simulate(500)
    >>> folder = tempfile.mkdtemp()
    >>> CauseSpecificCox().fit(cohort.X, cohort.y).save(f"{folder}/model")
    >>> export(f"{folder}/model", f"{folder}/calculator.html").startswith("Calculator:")
    True
    """
    path = Path(out)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"The calculator is a web page. End the name {path} (--out) with .html.")
    output = Output.file(path)
    output.check()
    fitted, version = load_with_version(model)
    shared = share_calculator(fitted, version)
    with output.writing() as draft:
        page = calculator_page(shared.description, shared.equation)
        (draft / path.name).write_bytes(page.encode())

    labels = fitted.provenance_.labels
    lines = [f"Calculator: {path}", *_limits(shared.description, fitted)]
    if shared.description.smoothing_note:
        lines.append(f"{shared.description.smoothing_note} `serve` gives the model's own risks.")
    if shared.rare_covariates:
        lines.append(
            f"It gives no risk for the values of {listed(shared.rare_covariates)} that fewer than "
            f"{labels.smallest_cell} people have."
        )
    if not labels.population:
        lines.append(
            "It does not say whom the model is for. Before you publish it, set `report.population` "
            "and the labels of the columns in the study's settings, and run again."
        )
    return "\n".join(lines)


def _limits(page: Description, model: RiskModel) -> list[str]:
    """Say which times the page offers, unless it offers all."""
    words = model.provenance_.labels.time
    time, entry = page.time, page.entry
    if entry and entry.is_narrowed:
        offered = f"for entries and horizons from {words(entry.start)} to {words(entry.end)}"
    elif time.shortest or time.longest < max(model.horizons_):
        offered = f"within {', '.join(map(words, time.horizons))}"
        if time.shortest < time.longest:
            shortest = float(f"{time.shortest:.3g}")
            offered += f", or any time from about {words(shortest)} to the last"
    else:
        return []
    return [
        f"It gives risks only {offered}. At other times, smoothing for privacy would move them by "
        f"more than {100 * LARGEST_DIFFERENCE:g} percentage points."
    ]
