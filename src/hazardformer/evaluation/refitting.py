"""How much the chance of fitting adds to the variance of a cross-validated difference."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import combinations

import numpy as np

from hazardformer.evaluation.estimates import NO_COVARIATES
from hazardformer.evaluation.intervals import Refitting
from hazardformer.evaluation.risks import Risks

# A measured factor is itself uncertain, and in theory it is at most 2.
FACTORS = (1.15, 2.0)


def with_final(refitting: Refitting, held_out: Risks, final: Mapping[str, np.ndarray]) -> Refitting:
    """Measure the factors, from the last risks (people, causes) of models fitted to everyone.

    Two people in different folds each train the model that scores the other, and influences
    count only one of the two. So the part of a variance that comes from the chance of fitting
    must count twice. With K folds, that part of the gap d between two models' risks is

        K * sum of (held-out d - final d)² / sum of (held-out d)²

    Leave out of `final` any model that draws random numbers: that noise counts only once, and
    would be taken for the chance of fitting.
    """
    if not final or refitting.fold is None or (count := len(np.unique(refitting.fold))) < 2:
        return refitting
    risks = {name: held_out.by_model[name][..., -1] for name in final}
    moved = {name: risks[name] - risk for name, risk in final.items()}
    risks[NO_COVARIATES] = np.mean([risk.mean(0) for risk in risks.values()], axis=0)
    moved[NO_COVARIATES], measured = np.zeros(1), {}
    for a, b in combinations(risks, 2):
        noise, gap = (((own[a] - own[b]) ** 2).sum(0) for own in (moved, risks))
        shares = count * np.append(noise, noise.sum()) / np.append(gap, gap.sum()).clip(1e-30)
        for cause, share in zip([*held_out.causes, None], shares, strict=True):
            measured[frozenset((a, b)), cause] = float(np.clip(1 + share, *FACTORS))
    return replace(refitting, measured=measured)
