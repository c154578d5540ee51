import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared

from hazardformer import InputError, read_cohort
from hazardformer.cohort.checks.leaks import find_leaks
from hazardformer.cohort.checks.leaks.strongest import strongest_predictors


def study(n=600, seed=0, closing=False, effect=0.0, marker=None):
    """Death (1) and another cause (2) over some years, with a relapse that may come first."""
    rng = np.random.default_rng(seed)
    age = rng.normal(60, 10, n)
    marker = rng.normal(size=n) if marker is None else (rng.random(n) < marker) * 1.0
    death = rng.exponential(15 / np.exp((age - 60) / 25 + effect * marker))
    end = np.full(n, 8.0) if closing else rng.uniform(1, 12, n)
    ends = np.c_[end, death, rng.exponential(40, n)]
    days = np.ceil(ends.min(1) * 365.25)
    relapse = np.ceil(np.minimum(death * rng.uniform(0.2, 1.4, n), rng.exponential(30, n)) * 365.25)
    d = pd.DataFrame({"time": days, "event": ends.argmin(1), "age": age.round(), "marker": marker})
    d = d.assign(sex=rng.choice(["F", "M"], n), weight=rng.normal(80, 9, n).round(1))
    hidden = {"u": rng.random(n), "noise": rng.normal(size=n), "years": days / 365.25}
    hidden |= {"exit": age + days / 365.25, "free": np.minimum(relapse, days), "end": end}
    return d, d.assign(**hidden, relapsed=(relapse < days) * 1, case=d["event"] > 0)


def leaks(data):
    return set(find_leaks(data.drop(columns=["time", "event"]), data[["time", "event"]]))


def strongest(data):
    return strongest_predictors(data.drop(columns=["time", "event"]), data[["time", "event"]], 10)


def bands(values, edges):
    return pd.cut(values, [-np.inf, *edges, np.inf]).astype(str)


LEAKS = {
    "the event with 1% flipped": lambda d: (d.case ^ (d.u < 0.01)) * 1,
    "the event with 4% flipped, as text": lambda d: (d.case ^ (d.u < 0.04)).map(str),
    "a flag in 30% of one cause's cases": lambda d: ((d.event == 1) & (d.u < 0.3)) * 1,
    "ten times the event, with noise": lambda d: 10 * d.event + d.noise,
    "several labels for each outcome": lambda d: (d.case * 3 + d.u // 0.34).map("k{}".format),
    "empty for 80% of cases": lambda d: d.noise.mask(d.case & (d.u < 0.8)),
    "empty for 80% of cases and some others": lambda d: d.noise.mask(d.u < 0.05 + 0.75 * d.case),
    "a code for 70% of cases": lambda d: d.noise.round(1).mask(d.case & (d.u < 0.7), 0.01),
    "measured after two years": lambda d: d.noise.where(d.years > 2),
    "the time with noise": lambda d: d.years * np.exp(d.noise / 5),
    "follow-up in bands": lambda d: bands(d.years, [2, 5]),
    "follow-up in numbered bands": lambda d: d.years // 3,
    "alive at three years": lambda d: (d.years > 3) * 1,
    "a level for the first year": lambda d: d.sex.mask(d.years < 1, "too early"),
    "age at exit": lambda d: d.exit.round(),
    "age at exit in bands of five": lambda d: d.exit // 5 * 5,
    "a rate times the time": lambda d: d.weight * d.years,
    "time of relapse, empty if none": lambda d: d.free.where(d.relapsed == 1),
    "time free of relapse": lambda d: d.free,
    "time free of relapse, in whole months": lambda d: (d.free / 30.44).round(),
}


@pytest.mark.parametrize("closing", [False, True])
@pytest.mark.parametrize("name", LEAKS)
def test_a_leak_is_named_and_nothing_else(name, closing):
    data, truth = study(closing=closing)
    assert leaks(data.assign(v=LEAKS[name](truth))) == {"v"}


@pytest.mark.parametrize("closing", [False, True])
def test_all_leaks_are_found_at_once(closing):
    data, truth = study(closing=closing)
    columns = {f"v{i}": make(truth) for i, make in enumerate(LEAKS.values())}
    assert leaks(data.assign(**columns)) == set(columns)


@pytest.mark.parametrize("closing", [False, True])
@pytest.mark.parametrize("unit", [1, 365.25])
def test_both_columns_of_another_endpoint_are_named(closing, unit):
    data, truth = study(closing=closing)
    assert leaks(data.assign(a=(truth.free / unit).round(2), b=truth.relapsed)) == {"a", "b"}
    first = data.assign(time=truth.free, event=(truth.case | truth.relapsed) * 1)
    assert leaks(first.assign(a=(truth.time / unit).round(2), b=truth.case * 1)) == {"a", "b"}


def test_another_endpoint_on_the_scale_of_age():
    data, truth = study()
    assert leaks(data.assign(a=data.age + truth.free / 365.25, b=truth.relapsed)) == {"a", "b"}


def test_one_message_settles_all_leaks():
    data, truth = study()
    data = data.drop(columns="weight").assign(TIMECHD=truth.free, ANYCHD=truth.relapsed)
    with pytest.raises(InputError, match="--exclude sex,TIMECHD,ANYCHD") as error:
        read_cohort(data, exclude="sex")
    assert "'age'" not in str(error.value)
    assert list(read_cohort(data, exclude=["sex", "TIMECHD", "ANYCHD"]).X) == ["age", "marker"]


def test_age_at_exit_is_blamed_and_not_what_gives_the_age_at_entry():
    data, truth = study()
    data = data.assign(v=truth.exit, group=bands(data.age, [50, 60, 70]))
    assert leaks(data) == {"v"}
    assert leaks(data.assign(age=2000 - data.age)) == {"v"}
    assert leaks(data.assign(age=-365 * data.age)) == {"v"}


def test_with_age_as_the_time_the_age_at_entry_is_no_leak():
    data, truth = study()
    y = pd.DataFrame({"entry": data.age, "time": data.age + truth.years / 4, "event": data.event})
    X = data[["age", "marker"]].assign(born=2000 - data.age, v=y["time"].round(1))
    assert set(find_leaks(X, y)) == {"v"}


@pytest.mark.parametrize("closing", [False, True])
@pytest.mark.parametrize(
    ("effect", "share"), [(2, None), (3, None), (-3, None), (2.5, 0.1), (3, 0.4), (-3, 0.4)]
)
def test_a_strong_predictor_passes(effect, share, closing):
    for seed, n in enumerate([100, 300, 3000]):
        data, _ = study(n, seed, closing, effect, share)
        assert not leaks(data)
        assert not leaks(data.assign(event=(data.event == 1) * 1, time=np.ceil(data.time / 365)))


def test_what_is_known_at_entry_passes():
    data, truth = study(3000)
    entered = 2020 - truth.end  # it fixes the time of censoring
    honest = {"entered": entered, "born": entered - data.age, "late": (entered > 2014) * 1}
    honest |= {"group": bands(data.age, [50, 70]), "new test": truth.noise.where(entered > 2012)}
    honest |= {"men only": truth.noise.where(data.sex == "M"), "father died": (truth.u < 0.3) * 1}
    assert not leaks(data.assign(**honest, empty=np.nan, constant=1.0))


def test_early_entrants_may_all_have_had_their_event():
    rng = np.random.default_rng(0)
    entered, life = rng.uniform(1870, 2020, 900), rng.uniform(1, 25, 900)
    data = pd.DataFrame({"time": np.minimum(life, 2020 - entered), "entered": entered})
    party = np.where(entered < 1940, "old", rng.choice(["left", "right"], 900))
    data = data.assign(event=(entered + life < 2020) * 1, party=party)
    assert leaks(data.assign(v=data.event)) == {"v"}
    assert not leaks(data.assign(event=data.event.mask(data.index < 12, 0)))  # some are lost


def test_a_stay_in_hospital_and_how_it_ended():
    data, truth = study()
    stay = np.minimum(np.ceil(truth.u * 900), data.time)
    assert leaks(data.assign(a=stay, b=(stay == data.time) & truth.case)) == {"a", "b"}


def test_a_leak_of_a_rare_cause_is_found_among_many_people():
    data, truth = study(100_000)
    data.loc[truth.u < 0.001, "event"] = 3
    assert leaks(data.assign(v=(truth.u < 0.0003) * 1)) == {"v"}


# Each is measured after entry: the stay in hospital, a later procedure, or all that was paid.
TRUE_LEAKS = {
    "grace": {"los", "revasc", "revascdays"},
    "wa_churn": {"total_charges"},
    "whas": {"lenstay"},
}


@needs_shared
def test_no_false_alarm_on_real_cohorts():
    paths = sorted(SHARED.glob("leaderboard/cohorts/*.gz"))
    found = {path.name.removesuffix(".csv.gz"): leaks(pd.read_csv(path)) for path in paths}
    assert {name: own for name, own in found.items() if own} == TRUE_LEAKS


def test_what_is_filled_only_after_another_endpoint():
    data, d = study()
    data = data.assign(free=d.free, relapsed=d.relapsed, size=d.noise.where(d.relapsed == 1))
    assert leaks(data.assign(marker=d.marker.mask(d.u < 0.3))) == {"free", "relapsed", "size"}


def test_a_second_measurement_that_only_some_survivors_have():
    data, d = study()
    assert leaks(data.assign(v=d.noise.where((d.years > 2) & (d.u < 0.4)))) == {"v"}


def test_a_value_that_only_people_at_low_risk_have():
    data, d = study(20_000, effect=-4, marker=0.05)
    assert not leaks(data.assign(v=d.noise.where(d.marker == 1)))


def test_the_first_columns_of_a_series_are_asked_about_too():
    data, d = study()
    third_event = np.sort(d.time[d.case])[2]
    months = [0, third_event, *range(200, 800, 100)]
    series = {f"work{i}": d.noise.sample(frac=1, random_state=i).values for i in range(len(months))}
    followed = d.time.to_numpy()[:, None] >= months
    with pytest.raises(InputError, match="check when 'work0' and 'work1' of that series") as asked:
        read_cohort(data.join(pd.DataFrame(series).where(followed)))
    later = ",".join(list(series)[2:])
    assert f"Either add: --exclude {later},work0,work1\nOr add: --exclude {later}\n" in str(
        asked.value
    )


def test_the_flag_of_a_later_offence_goes_with_its_day():
    data, d = study()
    offended = (d.case & (d.u < 0.3)) | (d.u > 0.98)
    day = d.time.where(d.case, d.time + 50).where(offended)
    assert leaks(data.assign(day=day, offended=offended * 1)) == {"day", "offended"}


def test_a_maker_may_decide_when_parts_wear_out():
    rng = np.random.default_rng(0)
    maker = rng.choice(["a", "b", "c"], 400)
    life = pd.Series(maker).map({"a": 40, "b": 80, "c": 160}) * rng.weibull(15, 400)
    end = rng.uniform(0, 300, 400)
    data = pd.DataFrame({"time": np.minimum(life, end), "event": (life < end) * 1, "maker": maker})
    assert not leaks(data)
    assert [each.column for each in strongest(data)] == ["maker"]


@pytest.mark.parametrize("seed", range(5))
def test_the_year_of_entry_decides_who_has_had_their_event(seed):
    rng = np.random.default_rng(seed)
    year, life = rng.integers(1800, 2020, 150), rng.integers(1, 36, 150)
    outcome = {"time": np.minimum(life, 2020 - year), "event": (year + life <= 2020) * 1}
    assert not leaks(pd.DataFrame(outcome | {"year": year}))


SUBTLE = {
    "death in the unit": lambda d: ((d.event == 1) & (d.time < 300) & (d.u < 0.6)) * 1,
    "a later offence of one kind": lambda d: ((d.case & (d.u < 0.6)) | (d.u > 0.97)) * 1,
    "a late measurement, with errors": lambda d: d.noise.where((d.years > 2) ^ (d.u < 0.05)),
}


@pytest.mark.parametrize("name", SUBTLE)
def test_what_no_rule_can_tell_from_a_predictor_heads_the_list(name):
    data, truth = study(1500, closing=True)
    first, *others = strongest(data.assign(v=SUBTLE[name](truth)))
    assert (first.column, first.by_missing) == ("v", "measurement" in name)
    assert [(each.column, each.cause) for each in others] == [("age", 1)]


def test_the_strength_is_the_share_of_randomness_that_is_explained():
    # Events are rare, so 80% of the cases come from the half with four times the hazard. The
    # likelihood ratio of one event is then 2 * 0.8 or 2 * 0.2.
    rng = np.random.default_rng(0)
    x = rng.integers(0, 2, 400_000)
    life = rng.exponential(1 / (0.004 * 4.0**x))
    data = pd.DataFrame({"time": np.minimum(life, 1), "event": (life < 1) * 1, "x": x})
    truth = 1 - np.exp(-2 * (0.8 * np.log(1.6) + 0.2 * np.log(0.4)))
    assert strongest(data)[0].strength == pytest.approx(truth, abs=0.04)
