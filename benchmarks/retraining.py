"""Retrain a growing cohort monthly, with drift and broken exports. See docs/results.md."""

import shutil
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

from hazardformer import CauseSpecificCox, Cohort, SuspectFile, compare, load, retrain, versions
from hazardformer.common.errors import InputError, range_unchecked
from hazardformer.common.privacy import SMALLEST_CELL
from hazardformer.plotting.figures import Plot
from hazardformer.production.plan import Plan
from hazardformer.production.promotion import Decision, Retraining
from hazardformer.production.store import Store

MONTHS = 24
AT_FIRST = 6000  # people in the first export
MONTHLY = 250  # new people
FRESH = 50_000  # people on whom each version is finally scored
DRIFT_FROM = 8  # the month from which entrants are older, and their marker matters more
HORIZONS = [6, 12, 24]
DELAY = 1  # the mean number of months until an event is reported
FAULT_MONTHS = 3  # for which a fault in the new data lasts
BROKEN = {
    3: ("age empty", lambda d, _: d.assign(age=np.nan)),
    6: ("age shuffled", lambda d, random: d.assign(age=random.permutation(d["age"]))),
    10: ("times in another unit", lambda d, _: d.assign(time=d["time"] * 12)),
    11: ("causes swapped", lambda d, _: d.replace({"event": {1: 2, 2: 1}})),
    15: ("cut short", lambda d, _: d[: len(d) // 2]),
    19: ("marker in another unit", lambda d, _: d.assign(marker=d["marker"] * 2.5)),
    22: ("one cause lost", lambda d, _: d.replace({"event": {2: 0}})),
}


def unreported(people: pd.DataFrame, month: int, among: pd.Series | bool = True) -> pd.DataFrame:
    """Lose the reports of events that would first be in this month's export, or in a later one."""
    reported = people["entered"] + people["time"] + people["delay"]
    return people.assign(delay=people["delay"].mask(among & (reported > month - 1), np.inf))


def rescaled(people: pd.DataFrame, month: int, factor: float) -> pd.DataFrame:
    """Change the unit of the markers that are first in this month's export, or in a later one."""
    marker = people["marker"]
    return people.assign(marker=marker.mask(people["entered"] > month - 2, marker * factor))


def copied(people: pd.DataFrame, month: int, share: float) -> pd.DataFrame:
    """Repeat a share of the first people under new ids."""
    copies = people[people["entered"] < 0].sample(frac=share, random_state=month)
    return pd.concat([people, copies.assign(id=copies["id"] + 10**6)], ignore_index=True)


def false_events(people: pd.DataFrame, month: int, rate: float) -> pd.DataFrame:
    """From this month's export on, record further events of cause 1 at a monthly rate."""
    start = (month - 1 - people["entered"]).clip(lower=0)
    time = start + np.random.default_rng(month).exponential(1 / rate, len(people))
    is_first = time < people["time"]
    return people.assign(
        time=time.where(is_first, people["time"]),
        event=people["event"].mask(is_first, 1),
        delay=people["delay"].mask(is_first, 0),
    )


# Faults in the new data, by the month in which each begins. They leave the earlier data as it was.
LASTING: dict[int, tuple[str, Callable[[pd.DataFrame, int], pd.DataFrame]]] = {
    2: ("no new events", unreported),
    5: ("a quarter of the people copied", lambda d, month: copied(d, month, 0.25)),
    8: ("new markers 88 times as large", lambda d, month: rescaled(d, month, 88)),
    9: ("no new events of cause 2", lambda d, month: unreported(d, month, d["event"] == 2)),
    13: ("half of the new events lost", lambda d, month: unreported(d, month, d["id"] % 2 == 0)),
    14: ("new markers 2.5 times as large", lambda d, month: rescaled(d, month, 2.5)),
    17: ("a surge of false events", lambda d, month: false_events(d, month, 0.03)),
    21: ("2% of the people copied", lambda d, month: copied(d, month, 0.02)),
}


def entrants(entered: np.ndarray, random: np.random.Generator) -> pd.DataFrame:
    """Draw people who enter in these months, with their whole future."""
    n = len(entered)
    drifted = entered >= DRIFT_FROM
    age = random.normal(62 + 6 * drifted, 10)
    marker = random.lognormal(0, 0.6, n)
    sex = random.choice(["F", "M"], n)
    region = random.choice(["north", "south", "west"], n)
    first = 0.008 * np.exp((age - 62) / 20) * marker ** (0.4 + 0.6 * drifted)
    second = 0.005 * np.exp((age - 62) / 12 + 0.5 * (sex == "M") - 0.4 * drifted)
    # The times of dropping out (0), and of each cause.
    latent = random.exponential(1 / np.column_stack([np.full(n, 0.004), first, second]))
    columns = {"age": age, "marker": marker, "sex": sex, "region": region, "entered": entered}
    outcome = {"time": latent.min(1), "event": latent.argmin(1)}
    outcome["delay"] = random.exponential(DELAY, n) * (outcome["event"] > 0)
    return pd.DataFrame({"id": random.permutation(n) + 1, **outcome, **columns})


def whole_cohort(random: np.random.Generator, scale: float = 1) -> pd.DataFrame:
    """Draw everyone who will ever enter."""
    first = random.uniform(-36, 0, round(scale * AT_FIRST))
    later = random.uniform(0, MONTHS, round(scale * MONTHS * MONTHLY))
    return entrants(np.append(first, later), random)


def until(people: pd.DataFrame, month: float) -> pd.DataFrame:
    """Return those who have entered by this month. Until an event is reported, they seem well."""
    people = people[people["entered"] < month]
    followed = month - people["entered"]
    is_known = people["time"] + people["delay"] <= followed
    return people.drop(columns="delay").assign(
        time=people["time"].where(is_known, followed), event=people["event"].where(is_known, 0)
    )


def export(people: pd.DataFrame, month: int, random: np.random.Generator) -> pd.DataFrame:
    """Return a sound export, with the small changes that real ones have."""
    known = until(people, month)
    known = known[known["id"] % 1000 >= 2 * month].copy()  # 0.2% withdraw each month
    corrected = random.random(len(known)) < 0.01
    known.loc[corrected, "age"] = random.normal(62, 10, corrected.sum())
    known.loc[known["entered"] > month - 1, "marker"] = np.nan  # results come a month late
    digits = {"age": month % 2, "marker": 2 + month % 3, "time": 2}
    return known.drop(columns="entered").round(digits).sample(frac=1, random_state=random)


def offer(data: pd.DataFrame, store: Path, **settings: dict) -> tuple[str, str]:
    """Retrain on an export. Return what became of it, and why."""
    file = store.with_name("cohort.csv")
    data.to_csv(file, index=False)
    try:
        retrain(file, store, compute={"workers": 1}, **settings)
    except SuspectFile as error:
        return "refused", str(error)
    except InputError as error:
        return "refused", f"The reader stops it. {error}"
    last = versions(store).iloc[-1]
    reasons = " ".join([last["reason"], *last["checks"], *last["drift"]])
    return "promoted" if last["promoted"] else "not promoted", reasons


def screen(data: pd.DataFrame, store: Path, model: CauseSpecificCox) -> tuple[str, str]:
    """As `offer`, but with the checks alone. If they pass, `model` is put in use."""
    plan = Plan(
        Store.open(store, False), as_cohort(data), Retraining(model="cox"), {}, SMALLEST_CELL
    )
    if plan.refusal:
        return "refused", plan.refusal.reason
    records = plan.records(model)

    def write(folder: Path) -> None:
        model.save(folder / "model")
        for name, content in records.items():
            (folder / name).write_bytes(content)

    version = plan.version(model, Decision(True, ""), [], records)
    plan.store.add(version, plan.held_out_share, write)
    return "warned" if version.drift else "accepted", " ".join(version.checks)


def as_cohort(data: pd.DataFrame) -> Cohort:
    """Skip the reader, to save time."""
    data = data.set_index("id")
    return Cohort(data.drop(columns=["time", "event"]), data[["time", "event"]])


def try_fault(
    people: pd.DataFrame, month: int, store: Path, step: Callable[..., tuple[str, str]]
) -> tuple[str, list[tuple[str, str]]]:
    """Give a copy of the store the months of a lasting fault, and then a sound file."""
    kind, spoil = LASTING[month]
    branch = shutil.copytree(store, store.with_name(f"fault{month}"))
    random = np.random.default_rng(month)
    spoiled = spoil(people, month)
    end = month + FAULT_MONTHS
    results = [step(export(spoiled, later, random), branch) for later in range(month, end)]
    if any(outcome != "refused" for outcome, _ in results):  # or else the store is as it was
        results.append(step(export(people, end, random), branch))
    return kind, results


def checks_alone(cohorts: int, seed: int, scale: float, faults: bool) -> None:
    """Count what the checks make of many cohorts' files. Cox is refitted every six months."""
    counts: Counter[tuple[str, str]] = Counter()
    for random in np.random.default_rng(seed).spawn(cohorts):
        people = whole_cohort(random, scale)
        with TemporaryDirectory() as folder:
            store = Path(folder, "store")
            for month in range(MONTHS + 1):
                data = export(people, month, random)
                if month % 6 == 0:
                    training = as_cohort(data)
                    with range_unchecked():
                        model = CauseSpecificCox().fit(training.X, training.y)
                step = partial(screen, model=model)
                if faults and month in LASTING:
                    kind, results = try_fault(people, month, store, step)
                    counts[kind, ", ".join(outcome for outcome, _ in results)] += 1
                outcome, reason = step(data, store)
                counts["sound", outcome] += month > 0
                if outcome == "refused":
                    print(f"month {month}: {reason}", flush=True)
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind}: {outcome}: {count}")


@click.command()
@click.option("--model", default="cox", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--cohorts", default=0, help="Run the checks alone, on this many cohorts.")
@click.option("--scale", default=1.0, help="With --cohorts: multiply the numbers of people.")
@click.option("--faults/--no-faults", default=True, help="Whether to try the lasting faults.")
def main(model: str, seed: int, cohorts: int, scale: float, faults: bool) -> None:
    """Print what became of each month's file, and each version's error on fresh people."""
    if cohorts:
        checks_alone(cohorts, seed, scale, faults)
        return
    random = np.random.default_rng(seed)
    people = whole_cohort(random)
    fresh = entrants(np.full(FRESH, MONTHS), random).assign(delay=0)
    fresh = until(fresh, MONTHS + HORIZONS[-1] + 1)
    settings = {"retraining": {"model": model}, "evaluation": {"horizons": HORIZONS}}
    undrawn = patch.object(Plot, "files", lambda plot: {f"{plot.name}.svg": b""})  # to save time
    with TemporaryDirectory() as folder, undrawn:
        store = Path(folder, "store")
        for month in range(MONTHS + 1):
            if faults and month in LASTING:
                kind, results = try_fault(people, month, store, offer)
                for later, (outcome, reason) in enumerate(results):
                    what = kind if later < FAULT_MONTHS else "sound again"
                    print(f"  on a copy, month {month + later}, {what}: {outcome}. {reason}")
            kind, spoil = BROKEN.get(month, ("sound", lambda d, _: d))
            data = spoil(export(people, month, random), random)
            outcome, reason = offer(data, store, **({} if month else settings))
            print(f"month {month}, {kind}: {outcome}. {reason}", flush=True)
        table = versions(store).set_index("number")
        times = np.linspace(1.2, HORIZONS[-1], 20)
        for number in table.index:
            risk = load(store / f"versions/{number}/model").predict_held_out(fresh, times)
            scores = compare(fresh, {"": risk}, times, None, ["mean_integrated_brier"], None)
            table.loc[number, "error"] = scores.metrics["value"].iloc[0]
    table["above the best"] = (table["error"] / table["error"].min() - 1).map("{:.2%}".format)
    print(table[["people", "promoted", "in_use", "error", "above the best"]].to_string())


if __name__ == "__main__":
    main()
