"""Made-up files in ELSA's layout, with known outcomes. They hold nothing about real people."""

from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
from scipy.special import expit

from hazardformer.cohort.elsa.files import SUFFIXES, find
from hazardformer.cohort.elsa.variables import SIMULATED, Variables
from hazardformer.common.errors import InputError

# Chances in each wave.
DROPOUT, MISSED, DISPUTED = 0.04, 0.03, 0.01
PARTNERS, GUESTS = 0.35, 0.05  # who shares a household, and who is interviewed without a weight
_INTERVIEWED, _ALIVE, _DIED, _DIED_EARLIER, _DROPPED = 1, 4, 5, 6, 7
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
    """Write a simulated download, and return the truth about the people in its baseline wave.

    `time` and `event` are what the files show of each, and `true_time` and `true_event` what
    they would show if nobody missed a wave. A time of 0 marks someone to be excluded.
    `weight` is the survey's, and `cluster` the household.
    """
    folder, variables, random = Path(folder), Variables.default(), np.random.default_rng(seed)
    if present := find(folder, [*variables.harmonized_files, variables.limiting_illness.file]):
        raise InputError(f"{present} is already there. Choose an empty folder.")
    if file_format not in SUFFIXES:
        raise InputError(f"The format must be one of {', '.join(SUFFIXES)}.")
    age = np.minimum(50 + random.gamma(3, 5.5, people), 90).round()
    household = np.cumsum(random.uniform(size=people) > PARTNERS)
    own, mood, shared, reluctance = random.normal(size=(4, people))
    frailty = 0.5 * (own + shared[household - household[0]]) + (age - 66) / 12
    # The frail take part less often, and so each stands for more people.
    weight = np.exp(0.2 * (frailty + reluctance)).round(4) * (random.uniform(size=people) > GUESTS)
    design = {"weight": weight, "cluster": household}
    onset = _onsets(age, frailty, mood, len(variables.waves), random)
    status = _statuses(onset[-1], len(variables.waves), random)
    data = _covariates(variables, age, frailty, mood, status, random)
    data |= _answers(variables, onset, status, random)
    data |= {name: design[role] for role, name in variables.design.items()}
    ids = pd.Index(100_001 + np.arange(people), name=variables.key)
    ill = random.uniform(size=people) < expit(frailty)
    limited = np.where(ill, 2 - (random.uniform(size=people) < expit(frailty)), -1)
    core = {
        variables.limiting_illness.has_illness: 2 - ill,
        variables.limiting_illness.limited: limited,
    }
    target = folder / f"UKDA-5050-{file_format}" / file_format
    target.mkdir(parents=True, exist_ok=True)
    for stem, columns in (
        (variables.harmonized_files[0], data),
        (variables.limiting_illness.file, core),
    ):
        frame = pd.DataFrame(columns | {SIMULATED: 1}, ids).reset_index()
        _write(frame, target / (stem + SUFFIXES[file_format]), variables, random)
    truth = _truth(variables, onset, status).assign(**design).set_axis(ids.astype(str))
    return truth[(status[:, 0] == _INTERVIEWED) & (weight > 0)]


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
    chance[-1, 0] = 0
    happened = random.uniform(size=chance.shape) < chance
    onset = np.where(happened.any(1), happened.argmax(1), waves)
    onset[:-1][onset[:-1] >= onset[-1]] = waves
    return onset


def _statuses(death: np.ndarray, waves: int, random: np.random.Generator) -> np.ndarray:
    """Return each person's status in each wave. Deaths are known of dropouts too."""
    shape, wave = (len(death), waves), np.arange(waves)
    waves_away = np.logical_or.accumulate(random.uniform(size=shape) < DROPOUT, axis=1).cumsum(1)
    missed = random.uniform(size=shape) < MISSED
    cases = [
        wave > death[:, None],
        wave == death[:, None],
        waves_away > 1,
        (waves_away == 1) | missed,
    ]
    return np.select(cases, [_DIED_EARLIER, _DIED, _DROPPED, _ALIVE], _INTERVIEWED)


def _answers(
    variables: Variables, onset: np.ndarray, status: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    interviewed, wave = status == _INTERVIEWED, np.arange(status.shape[1])
    columns = {variables.interviewed: interviewed.astype(int), variables.status: status}
    for began, patterns in zip(onset, variables.diagnoses.values(), strict=False):
        has = wave >= began[:, None]
        last_no = np.where(interviewed & ~has, wave, -1).max(1, keepdims=True)
        disputed = (wave < last_no) & (random.uniform(size=has.shape) < DISPUTED)
        asked_as = random.integers(len(patterns), size=(len(began), 1))
        for k, pattern in enumerate(patterns):
            columns[pattern] = np.where(interviewed, (has | disputed) & (asked_as == k), np.nan)
    return {
        pattern.format(w=w): values[:, i]
        for pattern, values in columns.items()
        for i, w in enumerate(variables.waves)
    }


def _covariates(
    variables: Variables,
    age: np.ndarray,
    frailty: np.ndarray,
    mood: np.ndarray,
    status: np.ndarray,
    random: np.random.Generator,
) -> dict[str, np.ndarray]:
    columns = {}
    for pattern in variables.covariates:
        stem, gaps = pattern.split("}")[-1], random.choice([0.01, 0.15, 0.45], p=[0.7, 0.25, 0.05])
        trait = random.uniform(0, 0.7) * (
            mood if stem in ("depres", "effort", "whappy", "flone", "fsad") else frailty
        )
        cut, waves = (
            random.uniform(0, 1.8),
            variables.by_wave(pattern) if "{w}" in pattern else {variables.baseline_wave: pattern},
        )
        for wave, name in waves.items():
            latent, i = trait + random.normal(size=len(age)), wave - variables.baseline_wave
            if stem == "agey":
                values, gaps = np.minimum(age + i * variables.years_between_waves, 90), 0
            elif pattern in variables.binary:
                values = np.where(
                    latent > cut, *{"ragender": (2, 1), "raracem": (4, 1)}.get(stem, (1, 0))
                )
            else:
                mean, sd = _SCALES.get(stem, (3, 1))
                values = (
                    (mean - sd * latent)
                    .round()
                    .clip(
                        None if pattern in variables.may_be_negative else 1,
                        None if stem in _SCALES else 5,
                    )
                )
            columns[name] = np.where(
                (status[:, i] == _INTERVIEWED) & (random.uniform(size=len(age)) >= gaps),
                values,
                np.nan,
            )
    return columns


def _truth(variables: Variables, onset: np.ndarray, status: np.ndarray) -> pd.DataFrame:
    """Follow each person wave by wave, with and without their missed interviews."""
    labels = [*variables.diagnoses, variables.death]

    def follow(began: np.ndarray, seen: np.ndarray) -> tuple[float, int | str]:
        last = 0
        for wave in range(len(seen)):
            if wave == began[-1] == last + 1:
                return wave * variables.years_between_waves, labels[-1]
            if seen[wave] and wave < began[-1]:
                if (began <= wave).any():
                    return wave * variables.years_between_waves, labels[(began <= wave).argmax()]
                last = wave
        return last * variables.years_between_waves, 0

    rows = [
        (*follow(began, seen), *follow(began, seen | True))
        for began, seen in zip(onset.T, status == _INTERVIEWED, strict=True)
    ]
    return pd.DataFrame(rows, columns=["time", "event", "true_time", "true_event"])


def _write(
    frame: pd.DataFrame, path: Path, variables: Variables, random: np.random.Generator
) -> None:
    """Write gaps as each format does: letters in Stata, and negative codes elsewhere."""
    gappy = [name for name in frame if frame[name].isna().any() and name not in variables.signed]
    label, low, high = "SIMULATED: not ELSA data", *variables.missing_codes
    if path.suffix == ".dta":
        frame[gappy] = frame[gappy].astype(object).where(frame[gappy].notna(), "m")
        pyreadstat.write_dta(
            frame, str(path), label, missing_user_values={name: ["m"] for name in gappy}
        )
        return
    frame = frame.fillna({name: random.integers(low, high + 1) for name in gappy})
    if path.suffix == ".sav":
        pyreadstat.write_sav(
            frame,
            str(path),
            label,
            missing_ranges={name: [{"lo": low, "hi": high}] for name in gappy},
        )
    else:
        frame.to_csv(path, sep="\t", index=False, float_format="%.10g", na_rep=" ")
