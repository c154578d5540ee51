"""Simulated files in ELSA's layout, with known outcomes. They hold nothing about real people.

The numbers in the formulas define the simulation. Waves are counted from 0 at the baseline.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from scipy.special import expit

from hazardformer.cohort.elsa.download import SUFFIXES, find_file
from hazardformer.cohort.elsa.variables import SIMULATED, Variables, stem
from hazardformer.common.errors import InputError

# Probabilities in each wave.
_DROPS_OUT = 0.04
_MISSES_WAVE = 0.03
_STEPS_IN_A_WAVE = 20  # in each, people may fall ill or die
_DEATH_WHEN_ILL = (3.0, 1.3)  # hazard ratios, after dementia and after a psychiatric condition
# Shares of the people.
_SHARES_HOUSEHOLD = 0.35  # with the person before them
_HAS_NO_WEIGHT = 0.05
# ELSA's codes for a person's status in a wave.
_INTERVIEWED = 1
_ALIVE = 4
_DIED = 5
_DIED_EARLIER = 6
_DROPPED = 7
_OLDEST = 90  # ELSA gives no age above this
_FIRST_ID = 100_001
_MOOD_ITEMS = ("depres", "effort", "whappy", "flone", "fsad")  # the others follow frailty
_BINARY_CODES = {"ragender": (2, 1), "raracem": (4, 1)}  # the others are 1 or 0
# The mean and standard deviation of numeric variables, by stem; others are scores from 1 to 5.
_SCALES = {
    "atotb": (2e5, 2e5),
    "itot": (2e4, 1.2e4),
    "mbmi": (28, 5),
    "systo": (135, 19),
    "gripsum": (30, 10),
    "imrc": (6, 2),
    "dlrc": (4, 2),
    "verbf": (20, 6),
}


def simulate_elsa(
    folder: str | Path, file_format: str = "stata", people: int = 6000, seed: int = 0
) -> pd.DataFrame:
    """Write simulated files in the layout of ELSA, to try `read_elsa` without a licence.

    The files hold nothing about real people, and all output that is made from them is marked.

    Parameters
    ----------
    folder : str or Path
        Where to write them. It must not hold files of ELSA already.
    file_format : {"stata", "spss", "tab"}
        Which of the UK Data Service's formats to write.
    people : int
        The number of people in the files.
    seed : int
        The same seed gives the same files.

    Returns
    -------
    DataFrame
        The truth about those who were interviewed at the baseline and have a weight, by id.
        `time` and `event` are what the files show: the first diagnosis, or else death.
        `true_time` and `true_event` are the first onset or death itself, which comes between
        waves and may never be seen. A time of 0 marks someone who was ill at the baseline.
        `weight` is the survey's weight, and `cluster` the household.

    Examples
    --------
    >>> import tempfile
    >>> from hazardformer import simulate_elsa
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     truth = simulate_elsa(folder, "tab", people=100)
    >>> list(truth.columns)
    ['time', 'event', 'true_time', 'true_event', 'weight', 'cluster']
    """
    folder = Path(folder)
    variables = Variables.default()
    random = np.random.default_rng(seed)
    present = find_file(folder, [*variables.harmonized_files, variables.limiting_illness.file])
    if present:
        raise InputError(f"{present} is already there. Choose an empty folder.")
    if file_format not in SUFFIXES:
        raise InputError(f"The format must be one of {', '.join(SUFFIXES)}.")

    age = np.minimum(50 + random.gamma(3, 5.5, people), _OLDEST).round()
    household = np.cumsum(random.uniform(size=people) > _SHARES_HOUSEHOLD)
    own, mood, shared, reluctance = random.normal(size=(4, people))
    frailty = 0.5 * (own + shared[household - household[0]]) + (age - 66) / 12
    # The frail take part less often, and so each stands for more people.
    has_weight = random.uniform(size=people) > _HAS_NO_WEIGHT
    weight = np.exp(0.2 * (frailty + reluctance)).round(4) * has_weight
    design = {"weight": weight, "cluster": household}
    onset = _onsets(age, frailty, mood, len(variables.waves), random)
    status = _statuses(np.ceil(onset[-1]), len(variables.waves), random)

    harmonized = _covariates(variables, age, frailty, mood, status, random)
    harmonized |= _answers(variables, onset, status, random)
    harmonized |= {name: design[role] for role, name in variables.design.items()}
    files = {
        variables.harmonized_files[0]: harmonized,
        variables.limiting_illness.file: _limiting_illness(variables, frailty, random),
    }
    ids = pd.Index(_FIRST_ID + np.arange(people), name=variables.key)
    target = folder / f"UKDA-5050-{file_format}" / file_format
    target.mkdir(parents=True, exist_ok=True)
    for name, columns in files.items():
        frame = pd.DataFrame(columns | {SIMULATED: 1}, ids).reset_index()
        _write(frame, target / (name + SUFFIXES[file_format]), variables, random)

    truth = _truth(variables, onset, status).assign(**design).set_axis(ids.astype(str))
    return truth[(status[:, 0] == _INTERVIEWED) & (weight > 0)]


def _limiting_illness(
    variables: Variables, frailty: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the core file's two answers: 1 is yes, 2 is no, and -1 is not asked."""
    ill = random.uniform(size=len(frailty)) < expit(frailty)
    limited = random.uniform(size=len(frailty)) < expit(frailty)
    return {
        variables.limiting_illness.has_illness: np.where(ill, 1, 2),
        variables.limiting_illness.limited: np.where(ill, np.where(limited, 1, 2), -1),
    }


def _onsets(
    age: np.ndarray, frailty: np.ndarray, mood: np.ndarray, waves: int, random: np.random.Generator
) -> np.ndarray:
    """Return when dementia, a psychiatric condition and death come, in waves. Never is inf.

    Illness begins from one wave before the baseline on, and death only after the baseline.
    """
    onset = np.full((3, len(age)), np.inf)
    step = 1 / _STEPS_IN_A_WAVE
    for start in np.arange(-_STEPS_IN_A_WAVE, (waves - 1) * _STEPS_IN_A_WAVE) * step:
        hazard = np.exp(
            [
                -5.1 + (age - 66) / 9 + 0.4 * frailty + 0.2 * start,
                -3.6 + 0.7 * mood * (1 - start / 5),
                -3.8 + frailty + 0.1 * start,
            ]
        )
        is_ill = np.isfinite(onset[:-1])
        hazard[-1] *= np.exp(np.log(_DEATH_WHEN_ILL) @ is_ill) * (start >= 0)
        with np.errstate(divide="ignore"):
            wait = random.exponential(size=hazard.shape) / hazard
        onset = np.minimum(onset, np.where(wait < step, start + wait, np.inf))
    diagnoses = onset[:-1]
    diagnoses[diagnoses > onset[-1]] = np.inf
    return onset


def _statuses(death: np.ndarray, waves: int, random: np.random.Generator) -> np.ndarray:
    """Return each person's status in each wave. The deaths of dropouts are known too."""
    shape = (len(death), waves)
    wave = np.arange(waves)
    has_left = np.logical_or.accumulate(random.uniform(size=shape) < _DROPS_OUT, axis=1)
    waves_away = has_left.cumsum(axis=1)
    missed = random.uniform(size=shape) < _MISSES_WAVE
    statuses = {
        _DIED_EARLIER: wave > death[:, None],
        _DIED: wave == death[:, None],
        _DROPPED: waves_away > 1,
        _ALIVE: (waves_away == 1) | missed,
    }
    return np.select(list(statuses.values()), list(statuses), _INTERVIEWED)


def _answers(
    variables: Variables, onset: np.ndarray, status: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """Return the columns of each wave's status, and of its questions about diagnoses."""
    interviewed = status == _INTERVIEWED
    wave = np.arange(status.shape[1])
    columns = {variables.interviewed: interviewed.astype(int), variables.status: status}
    for began, patterns in zip(onset, variables.diagnoses.values(), strict=False):
        has = wave >= began[:, None]
        # A diagnosis may have several questions. Each person says yes to one of them.
        question = random.integers(len(patterns), size=(len(began), 1))
        for k, pattern in enumerate(patterns):
            columns[pattern] = np.where(interviewed, has & (question == k), np.nan)
    return {
        pattern.format(w=number): values[:, i]
        for pattern, values in columns.items()
        for i, number in enumerate(variables.waves)
    }


def _covariates(
    variables: Variables,
    age: np.ndarray,
    frailty: np.ndarray,
    mood: np.ndarray,
    status: np.ndarray,
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Return every covariate in every wave. Each is a noisy measure of frailty or of mood."""
    people = len(age)
    columns = {}
    for pattern in variables.covariates:
        missing_share = random.choice([0.01, 0.15, 0.45], p=[0.7, 0.25, 0.05])
        trait = random.uniform(0, 0.7) * (mood if stem(pattern) in _MOOD_ITEMS else frailty)
        cut = random.uniform(0, 1.8)
        names = (
            variables.by_wave(pattern) if "{w}" in pattern else {variables.baseline_wave: pattern}
        )
        for wave, name in names.items():
            latent = trait + random.normal(size=people)
            if stem(pattern) == "agey":
                values = np.minimum(age + variables.years_at(wave), _OLDEST)
                missing_share = 0
            elif pattern in variables.binary:
                values = np.where(latent > cut, *_BINARY_CODES.get(stem(pattern), (1, 0)))
            else:
                values = _on_scale(latent, pattern, variables)
            interviewed = status[:, wave - variables.baseline_wave] == _INTERVIEWED
            answered = random.uniform(size=people) >= missing_share
            columns[name] = np.where(interviewed & answered, values, np.nan)
    return columns


def _on_scale(latent: np.ndarray, pattern: str, variables: Variables) -> np.ndarray:
    """Turn standard scores into a variable's whole numbers, which fall as the score rises."""
    mean, sd = _SCALES.get(stem(pattern), (3, 1))
    lowest = None if pattern in variables.may_be_negative else 1
    highest = None if stem(pattern) in _SCALES else 5
    return (mean - sd * latent).round().clip(lowest, highest)


def _truth(variables: Variables, onset: np.ndarray, status: np.ndarray) -> pd.DataFrame:
    """Follow each person from interview to interview, and also as if they were always watched."""
    labels = [*variables.diagnoses, variables.death]
    last_wave = status.shape[1] - 1

    def first_of(times: np.ndarray) -> tuple[float, int | str]:
        if times.min() > last_wave:
            return last_wave * variables.years_between_waves, 0
        return max(times.min(), 0) * variables.years_between_waves, labels[times.argmin()]

    rows = []
    for began, statuses in zip(onset.T, status, strict=True):
        interviews = np.append(np.flatnonzero(statuses == _INTERVIEWED), np.inf)
        reported = np.append(
            interviews[np.searchsorted(interviews, began[:-1])], np.ceil(began[-1])
        )
        rows.append((*first_of(reported), *first_of(began)))
    return pd.DataFrame(rows, columns=["time", "event", "true_time", "true_event"])


def _write(
    frame: pd.DataFrame, path: Path, variables: Variables, random: np.random.Generator
) -> None:
    """Write missing values as each format does: letters in Stata, and negative codes elsewhere."""
    incomplete = [name for name in frame if frame[name].hasnans and name not in variables.signed]
    label = "SIMULATED: not ELSA data"
    if path.suffix == ".dta":
        frame[incomplete] = frame[incomplete].astype(object).where(frame[incomplete].notna(), "m")
        letters = {name: ["m"] for name in incomplete}
        pyreadstat.write_dta(frame, str(path), label, missing_user_values=letters)
        return
    low, high = variables.missing_codes
    frame = frame.fillna({name: random.integers(low, high + 1) for name in incomplete})
    if path.suffix == ".sav":
        ranges: dict[str, list] = {name: [{"lo": low, "hi": high}] for name in incomplete}
        pyreadstat.write_sav(frame, str(path), label, missing_ranges=ranges)
    else:
        frame.to_csv(path, sep="\t", index=False, float_format="%.10g", na_rep=" ")
