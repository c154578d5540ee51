"""Each person's outcome and weight, from their interviews."""

import numpy as np
import pandas as pd

from hazardformer.cohort.elsa.variables import Variables


def outcomes(data: pd.DataFrame, variables: Variables) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the outcomes and design of those included, and the flow of exclusions."""

    def across(pattern: str) -> np.ndarray:
        return data[list(variables.by_wave(pattern).values())].to_numpy()

    interviewed, waves = across(variables.interviewed) == 1, np.arange(len(variables.waves))
    states = [
        _diagnosed(np.stack([across(p) for p in patterns]), interviewed)
        for patterns in variables.diagnoses.values()
    ]
    has, free = (
        np.stack([state[0] for state in states]),
        np.all([state[1] for state in states], axis=0),
    )
    first = np.where(has.any(2), has.argmax(2), np.inf)
    last_free = np.where(free, waves, 0).max(1)
    # A later death would count dropouts who die, but not those who live.
    died = (
        (across(variables.status) == variables.died_since_last_wave)
        & (waves == last_free[:, None] + 1)
    ).any(1)
    diagnosed, labels = (
        has.any((0, 2)),
        np.array([*variables.diagnoses, variables.death, 0], object),
    )
    event = labels[np.select([diagnosed, died], [first.argmin(0), -2], -1)]
    wave = np.where(diagnosed, first.min(0), last_free + died)
    design = {role: data[name].to_numpy() for role, name in variables.design.items()}
    weight = np.nan_to_num(design.get("weight", np.ones(len(data))))
    rules = {
        "In the file": np.ones(len(data), bool),
        f"Interviewed in wave {variables.baseline_wave}": interviewed[:, 0],
        **({"Has a survey weight": weight > 0} if variables.weight else {}),
        **{
            f"No {name} at baseline": ~had[:, 0]
            for name, had in zip(variables.diagnoses, has, strict=True)
        },
        "Known to be free of all diagnoses at baseline": free[:, 0],
        "Followed up at least once": wave > 0,
    }
    left = np.logical_and.accumulate(list(rules.values()))
    flow = pd.DataFrame(
        {
            "step": list(rules),
            "excluded": -np.diff(left.sum(1), prepend=len(data)),
            "people": left.sum(1),
        }
    )
    alive = np.isin(across(variables.status), variables.alive) | interviewed
    lived_on = (interviewed & free)[:, :-1] & alive[:, 1:]
    weight = _deaths_like_survivors(weight * left[-2], wave, died & ~diagnosed, lived_on)
    y = {"time": wave * variables.years_between_waves, "event": event} | design | {"weight": weight}
    return pd.DataFrame(y, data.index)[left[-1]], flow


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
        followed, alive = weight[(wave >= k) & ~deaths].sum(), survey[lived_on[:, k - 1]].sum()
        if followed and alive:
            weight[deaths] *= followed / alive
    return weight


def _diagnosed(answers: np.ndarray, interviewed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Tell, for each person and wave, who has a diagnosis and who is known to be free of it.

    The questions ask "ever", so a no holds for all earlier waves: it overrules a disputed yes.
    """
    yes = (answers == 1).any(0) & interviewed
    no = (answers == 0).any(0) & interviewed & ~yes
    free = np.logical_or.accumulate(no[:, ::-1], axis=1)[:, ::-1]
    return yes & ~free, free
