"""Each person's outcome and weight, from their interviews."""

import numpy as np
import pandas as pd

from hazardformer.cohort.elsa.variables import Variables


def outcomes_and_flow(
    data: pd.DataFrame, variables: Variables
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the outcomes and design of those who are included, and the flow of exclusions.

    Waves are counted from 0 at the baseline.
    """

    def by_wave(pattern: str) -> np.ndarray:
        return data[list(variables.by_wave(pattern).values())].to_numpy()

    waves = np.arange(len(variables.waves))
    interviewed = by_wave(variables.interviewed) == 1  # (people, waves)
    status = by_wave(variables.status)
    states = [
        _diagnosed(np.stack([by_wave(pattern) for pattern in patterns]), interviewed)
        for patterns in variables.diagnoses.values()
    ]
    has = np.stack([has for has, _ in states])  # (diagnoses, people, waves)
    free_of_all = np.all([free for _, free in states], axis=0)

    first_wave = np.where(has.any(axis=2), has.argmax(axis=2), np.inf)
    diagnosed = has.any(axis=(0, 2))
    last_free = np.where(free_of_all, waves, 0).max(axis=1)
    # Only a death in the next wave counts. A later one would count the dropouts who die, but not
    # those who live.
    next_wave = waves == last_free[:, None] + 1
    died = ((status == variables.died_since_last_wave) & next_wave).any(axis=1)
    labels = np.array([*variables.diagnoses, variables.death, 0], object)
    death, censored = range(len(variables.diagnoses), len(labels))
    event = labels[np.select([diagnosed, died], [first_wave.argmin(axis=0), death], censored)]
    last_wave = np.where(diagnosed, first_wave.min(axis=0), last_free + died)

    design = {role: data[name].to_numpy() for role, name in variables.design.items()}
    survey_weight = np.nan_to_num(design.get("weight", np.ones(len(data))))
    criteria = {
        "In the file": np.ones(len(data), bool),
        f"Interviewed in wave {variables.baseline_wave}": interviewed[:, 0],
    }
    if variables.weight:
        criteria["Has a survey weight"] = survey_weight > 0
    for name, had in zip(variables.diagnoses, has, strict=True):
        criteria[f"No {name} at baseline"] = ~had[:, 0]
    criteria["Known to be free of all diagnoses at baseline"] = free_of_all[:, 0]
    criteria["Followed up at least once"] = last_wave > 0
    left = np.logical_and.accumulate(list(criteria.values()))  # (criteria, people)
    eligible, included = left[-2:]
    people = left.sum(axis=1)
    excluded = -np.diff(people, prepend=len(data))
    flow = pd.DataFrame({"step": list(criteria), "excluded": excluded, "people": people})

    alive = np.isin(status, variables.alive) | interviewed
    lived_on = (interviewed & free_of_all)[:, :-1] & alive[:, 1:]
    design["weight"] = _deaths_like_survivors(
        survey_weight * eligible, last_wave, died & ~diagnosed, lived_on
    )
    y = {"time": last_wave * variables.years_between_waves, "event": event} | design
    return pd.DataFrame(y, data.index)[included], flow


def _deaths_like_survivors(
    survey: np.ndarray, wave: np.ndarray, died: np.ndarray, lived_on: np.ndarray
) -> np.ndarray:
    """Scale the weights of each wave's deaths by the share of its survivors who stay in the cohort.

    Of those interviewed in one wave, all D who die by the next are seen, but of the A known to be
    alive then (`lived_on`) the cohort follows only S. Deaths weighted by S / A have the hazard
    D / (D + A). Later waves come first, since their deaths are among the earlier survivors.
    """
    weight = survey.copy()
    for k in range(lived_on.shape[1], 0, -1):
        deaths = died & (wave == k)
        followed = weight[(wave >= k) & ~deaths].sum()
        alive = survey[lived_on[:, k - 1]].sum()
        if followed and alive:
            weight[deaths] *= followed / alive
    return weight


def _diagnosed(answers: np.ndarray, interviewed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tell, for each person and wave, who has a diagnosis and who is known to be free of it.

    The questions ask "ever", so a no holds for all earlier waves: it overrules a disputed yes.
    """
    yes = (answers == 1).any(axis=0) & interviewed
    no = (answers == 0).any(axis=0) & interviewed & ~yes
    free = np.logical_or.accumulate(no[:, ::-1], axis=1)[:, ::-1]
    return yes & ~free, free
