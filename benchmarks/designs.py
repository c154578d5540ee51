"""Risks under study designs and awkward data, against the truth of a simulation.

Usage: python benchmarks/designs.py [--models cox,transformer] [--repeats 10] [--coverage 300]
"""

import argparse
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hazardformer.models import MODELS
from hazardformer.models.linear import LinearModel
from hazardformer.models.recalibrated import recalibrate

FRESH = 2000  # new people, whose mean risk is compared with the truth
TIMES = np.append(0, np.geomspace(1e-4, 200, 20_000))


@dataclass(frozen=True)
class World:
    """Each cause's cumulative hazard is its rate times `clock(t)`. The first cause is scored."""

    rate: Callable
    clock: Callable = np.asarray
    other_rate: float = 0.02

    def risk(self, X, end, start=0):
        own = np.asarray(self.rate(X))
        total = own + self.other_rate
        return own / total * -np.expm1(-total * (self.clock(end) - self.clock(start)))

    def outcomes(self, X, random, start=0):
        own = np.asarray(self.rate(X))
        total = own + self.other_rate
        reached = self.clock(start) + random.exponential(1 / total)
        time = np.interp(reached, self.clock(TIMES), TIMES)
        end = start + random.uniform(0, 40, len(X)).clip(max=15)
        event = np.where(random.uniform(size=len(X)) < own / total, 1, 2)
        return pd.DataFrame({"time": np.minimum(time, end), "event": event * (time < end)})


def people(random, n, ages=(40, 85)):
    return pd.DataFrame(
        {"age": random.uniform(*ages, n), "x": random.normal(size=n), "treated": np.arange(n) % 2}
    )


def by_age(X, level=0.02):
    return level * np.exp(0.05 * (X["age"] - 60) + 0.4 * X["x"] - 0.4 * X["treated"])


PLAIN = World(by_age)
RARE = World(lambda X: by_age(X, 0.004))
AGEING = World(
    lambda X: 0.01 * np.exp(0.6 * X["x"] - 0.4 * X["treated"]),
    lambda age: np.exp(0.08 * (age - 60)) / 0.08,
    0.005,
)


def simple(random, n=2000, world=PLAIN, ages=(40, 85)):
    X = people(random, n, ages)
    return X, world.outcomes(X, random)


def late_entrants(random, n=3000):
    X = people(random, n, (45, 75))
    y = AGEING.outcomes(X, random, X["age"].to_numpy()).assign(entry=X["age"])
    return X.drop(columns="age"), y


def case_cohort(random, n=12_000):
    X, y = simple(random, n, RARE)
    kept = (y["event"] == 1) | (random.uniform(size=n) < 0.1)
    return X[kept], y.assign(weight=np.where(y["event"] == 1, 1, 10))[kept]


def survey(random, n=6000):
    """Households share x, and one that is high in it is four times as likely to be drawn."""
    X = people(random, n)
    home = np.arange(n) // 2
    X["x"] = X["x"].to_numpy()[home]
    weight = np.where(X["x"] > 0.5, 1, 4)
    kept = random.uniform(size=n)[home] * weight < 1
    return X[kept], PLAIN.outcomes(X, random).assign(weight=weight, cluster=home)[kept]


def thrice(X, y):
    rows = np.arange(len(X)).repeat(3)
    y = y.iloc[rows].assign(cluster=rows)
    return X.iloc[rows].reset_index(drop=True), y.reset_index(drop=True)


def mean_risks(model, X, truth, time=10, **options):
    return np.mean(truth), model.predict_risk(X, [time], **options)[:, 0, 0].mean()


def delayed_entry(fit, random):
    model = fit(*late_entrants(random))
    new = people(random, FRESH, (45, 75))
    truth = AGEING.risk(new, 60, 50)
    yield "Age as the time: from 50 to 60", mean_risks(model, new, truth, 60, given=50)
    truth = AGEING.risk(new, new["age"] + 10, new["age"])
    yield "Age as the time: 10 years from entry", mean_risks(model, new, truth, entry=new["age"])


def weights(fit, random):
    new = people(random, FRESH)
    yield "Case-cohort", mean_risks(fit(*case_cohort(random)), new, RARE.risk(new, 10))
    X, y = survey(random)
    model = fit(X.drop(columns="x"), y)
    yield (
        "Survey of households, without what drew them",
        mean_risks(model, new, PLAIN.risk(new, 10)),
    )


def repeated_people(fit, random):
    def with_noise(X):
        return X.join(pd.DataFrame(random.normal(size=(len(X), 10))).add_prefix("noise"))

    X, y = simple(random, 700)
    new = with_noise(people(random, FRESH))
    model = fit(*thrice(with_noise(X), y))
    top = new.iloc[model.predict_risk(new, [10])[:, 0, 0].argsort()[-FRESH // 5 :]]
    yield "Each person thrice: the top fifth of risks", mean_risks(model, top, PLAIN.risk(top, 10))


def missing_values(fit, random):
    world = World(lambda X: by_age(X.fillna({"x": 1.2})) * np.where(X["grade"].isna(), 1, 2))

    def drawn(n):
        X = people(random, n).assign(grade=random.choice(["a", "b", "c"], n))
        return X.mask(random.uniform(size=X.shape) < [0, 0.3, 0, 0.89])

    X = drawn(3000)
    new = drawn(FRESH)
    model = fit(X, world.outcomes(X, random))
    for label, rows in {
        "Informative missing values: those with one": new["x"].isna(),
        "A category that is 89% empty: those with a level": new["grade"].notna(),
    }.items():
        yield label, mean_risks(model, new[rows], world.risk(new[rows], 10))


def beyond_the_range(fit, random):
    model = fit(*simple(random, 4000, ages=(40, 70)))
    new = people(random, FRESH, (77, 77))
    yield "Trained on ages 40 to 70: at 77", mean_risks(model, new, PLAIN.risk(new, 10))


def mistyped_ages(fit, random):
    X, y = simple(random)
    for outlier in (999, -9999):
        model = fit(X.assign(age=X["age"].mask(X.index == y["time"].idxmax(), outlier)), y)
        for age in (45, 85):
            new = people(random, FRESH, (age, age))
            yield f"One age of {outlier}: at {age}", mean_risks(model, new, PLAIN.risk(new, 10))


def surgery(fit, random):
    world = World(by_age, lambda years: years - 0.25 * np.expm1(-years * 365 / 3))
    model = fit(*simple(random, 5000, world))
    new = people(random, FRESH)
    week = 7 / 365
    yield "Deaths after surgery: by day 7", mean_risks(model, new, world.risk(new, week), week)


def skewed_marker(fit, random):
    world = World(lambda X: by_age(X) * np.exp(0.25 * X["marker"]))
    X, new = (people(random, n).assign(marker=random.lognormal(0, 0.8, n)) for n in (3000, FRESH))
    model = fit(X, world.outcomes(X, random))
    top = new.nlargest(FRESH // 20, "marker")
    yield "A skewed, linear marker: its top 5%", mean_risks(model, top, world.risk(top, 10))


def recalibration(fit, random):
    world = World(lambda X: 0.04 * (by_age(X) / 0.02) ** 0.6)
    new = people(random, FRESH)
    model = recalibrate(fit(*simple(random)), *simple(random, world=world))
    yield "Recalibrated to twice the hazard", mean_risks(model, new, world.risk(new, 10))


CASES = [
    delayed_entry,
    weights,
    repeated_people,
    missing_values,
    beyond_the_range,
    mistyped_ages,
    surgery,
    skewed_marker,
    recalibration,
]


def risks(name, repeats):
    """Return the truth, and the mean estimate with its standard error over the repeats."""
    rows = [
        (label, *found)
        for number, case in enumerate(CASES)
        for repeat in range(repeats)
        for label, found in case(
            lambda X, y, seed=repeat: MODELS[name]().with_seed(seed).fit(X, y),
            np.random.default_rng([number, repeat]),
        )
    ]
    table = pd.DataFrame(rows, columns=["case", "truth", "estimate"])
    by_case = table.assign(error=table["estimate"] - table["truth"]).groupby("case", sort=False)
    return by_case[["truth", "estimate"]].mean().assign(se=by_case["error"].sem())


def coverage(name, repeats):
    """Return how often the 95% intervals of standardised risks, and of people's, hold the truth."""
    designs = {
        "simple": (PLAIN, lambda random: simple(random, 1000)),
        "delayed entry": (AGEING, lambda random: late_entrants(random, 1000)),
        "case-cohort": (RARE, lambda random: case_cohort(random, 4000)),
        "survey": (PLAIN, lambda random: survey(random, 2000)),
        "thrice": (PLAIN, lambda random: thrice(*simple(random, 500))),
    }
    everyone = people(np.random.default_rng(0), 400_000)
    rows = []
    for label, (world, drawn) in designs.items():
        start = 60 if world is AGEING else 0
        end = start + 10
        true_means = [world.risk(everyone.assign(treated=v), end, start).mean() for v in (0, 1)]
        for repeat in range(repeats):
            X, y = drawn(np.random.default_rng([1, 1, repeat]))
            model = MODELS[name]().with_seed(repeat).fit(X, y)
            some = everyone[20 * repeat :][:20]
            lower, upper = np.array(model.predict_risk_interval(some, [end], given=start))[
                ..., 0, 0
            ]
            row = {
                "design": label,
                "person": share_held(world.risk(some, end, start), lower, upper),
            }
            if isinstance(model, LinearModel):  # the others shrink the contrast, and so refuse
                design = {"sample_weight": y.get("weight"), "cluster": y.get("cluster")}
                table = model.standardise(X, "treated", [0, 1], [end], given=start, **design)
                lower, upper = table.loc[table["cause"] == 1, ["lower", "upper"]].to_numpy().T
                row["standardised"] = share_held(np.array(true_means), lower, upper)
            rows.append(row)
    return pd.DataFrame(rows).groupby("design", sort=False).mean()


def share_held(truth, lower, upper):
    return np.mean((lower < truth) & (truth < upper))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", default="cox,transformer")
    parser.add_argument("--repeats", type=int, default=10)
    parser.add_argument("--coverage", type=int, default=0, help="repeats of each design")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    for name in options.models.split(","):
        for measure, repeats in ((risks, options.repeats), (coverage, options.coverage)):
            if repeats:
                print(f"\n{name}\n{measure(name, repeats).round(4).to_string()}", flush=True)
