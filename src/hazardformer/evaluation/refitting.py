"""How much the chance of fitting adds to the variance of a cross-validated difference."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from hazardformer.evaluation.estimates import NO_COVARIATES
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks

# The least and the greatest factor. A measured one is itself uncertain, and in theory at most 2.
FACTORS = (1.15, 2.0)
_EQUAL_MODELS = 1e-30  # a sum of squares to divide by, where two models give the same risks


def with_final(refitting: Refitting, held_out: Risks, final: Mapping[str, np.ndarray]) -> Refitting:
    """Measure the factors, from the last risks (people, causes) of models fitted to everyone.

    Two people in different folds each train the model that scores the other, and influences
    count only one of the two. So the part of a variance that comes from the chance of fitting
    must count twice. With K folds, and d the difference between two models' risks, that part is::

        K * sum of (held-out d - final d)² / sum of (held-out d)²

    Leave out of `final` any model that draws random numbers: that noise counts only once, and
    would be taken for the chance of fitting.
    """
    folds = 1 if refitting.fold is None else len(np.unique(refitting.fold))
    if not final or folds < 2:
        return refitting
    risks = {name: held_out.by_model[name][..., -1] for name in final}
    change = {name: risks[name] - risk for name, risk in final.items()}
    risks[NO_COVARIATES] = np.mean([risk.mean(0) for risk in risks.values()], axis=0)
    change[NO_COVARIATES] = np.zeros(1)
    measured = {}
    for a, b in combinations(risks, 2):
        by_chance = _sums_of_squares(change[a] - change[b])
        in_all = _sums_of_squares(risks[a] - risks[b])
        shares = folds * by_chance / in_all.clip(_EQUAL_MODELS)
        for cause, share in zip([*held_out.causes, None], shares, strict=True):
            measured[frozenset((a, b)), cause] = float(np.clip(1 + share, *FACTORS))
    return replace(refitting, measured=measured)


def _sums_of_squares(differences: np.ndarray) -> np.ndarray:
    """Sum squares (people, causes) for each cause, and then over all causes."""
    by_cause = (differences**2).sum(0)
    return np.append(by_cause, by_cause.sum())
