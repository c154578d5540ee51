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
_REPORTS_WRONGLY = 0.01  # a diagnosis that they later deny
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
        `time` and `event` are what the files show, and `true_time` and `true_event` what they
        would show if nobody missed a wave. A time of 0 marks someone to exclude. `weight` is the
        survey's weight, and `cluster` the household.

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
    status = _statuses(onset[-1], len(variables.waves), random)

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
    """Return the wave, from 0, of dementia, a psychiatric condition and death: `waves` if never."""
    wave = np.arange(waves)[:, None]
    chance = expit(
        [
            -5.3 + (age - 66) / 9 + 0.4 * frailty + 0.2 * wave,
            -3.6 + 0.7 * mood * (1 - wave / 5),
            -3.8 + frailty + 0.1 * wave,
        ]
    )
    chance[-1, 0] = 0  # everyone is alive at the baseline
    happened = random.uniform(size=chance.shape) < chance
    onset = np.where(happened.any(axis=1), happened.argmax(axis=1), waves)
    diagnoses = onset[:-1]
    diagnoses[diagnoses >= onset[-1]] = waves  # none is reported once the person has died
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
        last_no = np.where(interviewed & ~has, wave, -1).max(axis=1, keepdims=True)
        disputed = (wave < last_no) & (random.uniform(size=has.shape) < _REPORTS_WRONGLY)
        # A diagnosis may have several questions. Each person says yes to one of them.
        question = random.integers(len(patterns), size=(len(began), 1))
        for k, pattern in enumerate(patterns):
            columns[pattern] = np.where(interviewed, (has | disputed) & (question == k), np.nan)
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
    """Follow each person wave by wave, with and without their missed interviews."""
    labels = [*variables.diagnoses, variables.death]

    def follow(began: np.ndarray, interviewed: np.ndarray) -> tuple[float, int | str]:
        death = began[-1]
        last_seen = 0
        for wave in range(len(interviewed)):
            if wave == death == last_seen + 1:
                return wave * variables.years_between_waves, variables.death
            if interviewed[wave] and wave < death:
                if (began <= wave).any():
                    return wave * variables.years_between_waves, labels[(began <= wave).argmax()]
                last_seen = wave
        return last_seen * variables.years_between_waves, 0

    every_wave = np.ones(status.shape[1], bool)
    rows = [
        (*follow(began, interviewed), *follow(began, every_wave))
        for began, interviewed in zip(onset.T, status == _INTERVIEWED, strict=True)
    ]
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
