"""Retrain a growing cohort monthly, with drift and broken exports. See docs/results.md."""

from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

from hazardformer import SuspectFile, compare, load, retrain, versions
from hazardformer.plotting.figures import Plot

MONTHS = 24
AT_FIRST = 6000  # people in the first export
MONTHLY = 250  # new people
FRESH = 50_000  # people on whom each version is finally scored
DRIFT_FROM = 8  # the month from which entrants are older, and their marker matters more
HORIZONS = [6, 12, 24]
BROKEN = {
    3: ("age empty", lambda d, _: d.assign(age=np.nan)),
    6: ("age shuffled", lambda d, random: d.assign(age=random.permutation(d["age"]))),
    10: ("times in another unit", lambda d, _: d.assign(time=d["time"] * 12)),
    11: ("causes swapped", lambda d, _: d.replace({"event": {1: 2, 2: 1}})),
    15: ("cut short", lambda d, _: d[: len(d) // 2]),
    19: ("marker in another unit", lambda d, _: d.assign(marker=d["marker"] * 2.5)),
    22: ("one cause lost", lambda d, _: d.replace({"event": {2: 0}})),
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
    return pd.DataFrame({"id": random.permutation(n) + 1, **outcome, **columns})


def until(people: pd.DataFrame, month: float) -> pd.DataFrame:
    """Return those who have entered by this month, with what is known of them."""
    people = people[people["entered"] < month]
    followed = month - people["entered"]
    event = people["event"].where(people["time"] <= followed, 0)
    return people.assign(time=people["time"].clip(upper=followed), event=event)


def export(people: pd.DataFrame, month: int, random: np.random.Generator) -> pd.DataFrame:
    """Return a sound export, with the small changes that real ones have."""
    known = until(people, month)
    known = known[known["id"] % 1000 >= 2 * month].copy()  # 0.2% withdraw each month
    corrected = random.random(len(known)) < 0.01
    known.loc[corrected, "age"] = random.normal(62, 10, corrected.sum())
    known.loc[known["entered"] > month - 1, "marker"] = np.nan  # results come a month late
    # Half of the last month's events are not yet reported.
    known.loc[(known["entered"] + known["time"] > month - 1) & (known["id"] % 2 == 0), "event"] = 0
    digits = {"age": month % 2, "marker": 2 + month % 3, "time": 2}
    return known.drop(columns="entered").round(digits).sample(frac=1, random_state=random)


@click.command()
@click.option("--model", default="cox", show_default=True)
@click.option("--seed", default=0, show_default=True)
def main(model: str, seed: int) -> None:
    """Print what became of each month's file, and each version's error on fresh people."""
    random = np.random.default_rng(seed)
    entered = np.append(
        random.uniform(-36, 0, AT_FIRST), random.uniform(0, MONTHS, MONTHS * MONTHLY)
    )
    people = entrants(entered, random)
    fresh = until(entrants(np.full(FRESH, MONTHS), random), MONTHS + HORIZONS[-1] + 1)
    settings = {"retraining": {"model": model}, "evaluation": {"horizons": HORIZONS}}
    undrawn = patch.object(Plot, "files", lambda plot: {f"{plot.name}.svg": b""})  # to save time
    with TemporaryDirectory() as folder, undrawn:
        store = Path(folder, "store")
        file = Path(folder, "cohort.csv")
        for month in range(MONTHS + 1):
            kind, spoil = BROKEN.get(month, ("sound", lambda d, _: d))
            spoil(export(people, month, random), random).to_csv(file, index=False)
            try:
                retrain(file, store, compute={"workers": 1}, **({} if month else settings))
                last = versions(store).iloc[-1]
                outcome = " ".join(
                    [f"promoted: {last['promoted']}.", last["reason"], *last["drift"]]
                )
            except SuspectFile as error:
                outcome = f"refused: {error}"
            print(f"month {month}, {kind}: {outcome}", flush=True)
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
