"""Recognising the cohort that ships with the package, also in a copy."""

from dataclasses import replace

from hazardformer.cohort.cohort import Cohort, checksums
from hazardformer.common.labels import StudyLabels
from hazardformer.resources import FLCHAIN, FLCHAIN_LABELS


def bundled_labels(sources: dict[str, str]) -> StudyLabels:
    """Return the bundled cohort's labels if it is among these checksums, and else none."""
    is_bundled = checksums(FLCHAIN)[FLCHAIN.name] in sources.values()
    return StudyLabels.checked(FLCHAIN_LABELS if is_bundled else {})


def with_bundled_words(cohort: Cohort) -> Cohort:
    """Name a copy's columns and population. Its outcome is the user's to state, as in any file."""
    words = bundled_labels(cohort.sources).model_copy(update={"time_unit": None, "cause_names": {}})
    return replace(cohort, labels=words.under(cohort.labels))
