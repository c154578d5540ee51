"""The server's answer to the calculator's page: one person's risks, and the reasons for them."""

from typing import Any

from pydantic import Field

from hazardformer.common.errors import range_unchecked
from hazardformer.common.strict import Strict
from hazardformer.models import RiskModel
from hazardformer.production.serving.contributions import contributions
from hazardformer.production.serving.empty_fields import averaged_risks, with_typical_values
from hazardformer.production.serving.people import CheckedPeople

_MOST_TIMES = 200  # the points of a curve, and the horizons


class PageRequest(Strict):
    """What the page sends. `fingerprint` tells which model the page was made for.

    An empty field is averaged over, unless the user chose to treat it `as_missing`.
    """

    person: dict[str, Any]
    times: list[float] = Field(min_length=1, max_length=_MOST_TIMES)
    landmark: float | None = None
    as_missing: bool = False
    fingerprint: str = ""


def person_result(model: RiskModel, asked: PageRequest) -> dict[str, Any]:
    """Return what `calculate` gives in the page.

    `curves` has the risks (causes, times), and then any lower and upper limits. By the last time,
    `typical` is a typical person's risk of each cause, and `shares` is what each column adds to it.
    """
    person = CheckedPeople.read(model, [asked.person], asked.times, asked.landmark)
    filled = with_typical_values(person)
    with range_unchecked():
        shares = contributions(filled, person.horizons[-1])
    typical = filled.risks(person.horizons[-1:])[0, :, 0] - shares.to_numpy().sum(axis=1)
    return {
        "curves": averaged_risks(person, person.horizons, not asked.as_missing).tolist(),
        "typical": typical.tolist(),
        "shares": list(shares.to_dict("list").items()),
    }
