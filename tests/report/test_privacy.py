"""Nothing that is meant for sharing shows fewer than five people."""

import re
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from support import CHEAP, command, outcomes, people, written

from hazardformer.cohort.cohort import Cohort
from hazardformer.common.labels import Wording
from hazardformer.report import cohort, incidence
from hazardformer.report.characteristics import by_outcome
from hazardformer.report.masking import HIDDEN
from hazardformer.survival.outcomes import Outcomes

SECRETS = ["Tuvalu", "Nauru", "987.6"]


def small(counts):
    return any(0 < abs(count) < 5 for count in counts)


@pytest.mark.usefixtures("no_figures")
@pytest.mark.parametrize("smallest", [5, 12])
def test_no_shared_file_has_a_rare_label_or_a_small_count(smallest, tmp_path):
    data = people(300).assign(dose=1.0)
    data.loc[0, ["region", "dose"]] = SECRETS[0], 987.6
    data.loc[1 : smallest - 1, "region"] = SECRETS[1]
    data.loc[20:21, "event"], data.loc[30, "age"] = 3, np.nan
    out, path = tmp_path / "out", written(data, tmp_path / "c.csv")
    command("run", path, "--out", out, *CHEAP, "--by", "region,dose", "--smallest-cell", smallest)
    for file in [out / "report.html", *out.glob("tables/*.csv")]:
        assert not [secret for secret in SECRETS if secret in file.read_text()], file
    for file in out.glob("tables/*.csv"):
        counts = pd.read_csv(file).filter(regex="(?i)^(people|events|excluded|missing|at_risk)$")
        values = counts.apply(pd.to_numeric, errors="coerce")
        assert not ((values >= 1) & (values < smallest)).any(axis=None), file
    page = (out / "report.html").read_text()
    assert min(int(n) for n in re.findall(r"[> ]([1-9]\d*) \([\d.]+%\)", page)) >= smallest
    assert 3 not in set(pd.read_csv(out / "tables/subgroups.csv").query("value > 0")["cause"])


@pytest.mark.parametrize("seed", range(20))
def test_the_totals_of_table_1_give_no_small_cell_away(seed):
    random = np.random.default_rng(seed)
    level = random.choice(list("abcd"), 120, p=[0.5, 0.3, 0.12, 0.08])
    y = Outcomes(np.ones(120), random.choice(3, 120, p=[0.5, 0.3, 0.2]), [1, 2])
    table = by_outcome("", "", pd.DataFrame({"x": pd.Categorical(level)}), y, Wording()).shown
    cells = table.iloc[:, 1:].map(lambda c: np.nan if c == HIDDEN else int(c.split()[0])).to_numpy()
    assert not small(cells[~np.isnan(cells)])
    lines = [*((row[0], row[1:]) for row in cells), *((col[0], col[1:]) for col in cells.T)]
    assert not small(total - np.nansum(parts) for total, parts in lines)


@pytest.mark.parametrize(
    ("excluded", "shown"),
    [([30, 2], [100, 68, 68]), ([2, 0, 30], [100, 68, 68]), ([1, 2], [pd.NA, 97, 97])],
)
def test_a_small_exclusion_cannot_be_worked_out_from_the_flow(excluded, shown):
    left = 100 - np.cumsum([0, *excluded])
    flow = pd.DataFrame({"step": "step", "excluded": [0, *excluded], "people": left})
    y = outcomes(np.ones(left[-1]), np.arange(left[-1]) % 2)
    table = cohort.flow(Cohort(y[[]], y, flow=flow), Wording())
    assert table.data["people"].tolist() == shown


def test_a_rare_cause_is_counted_with_another():
    y = Outcomes(np.arange(1.0, 101), np.repeat([0, 1, 2, 3], [50, 30, 18, 2]), [1, 2, 3])
    assert "cause 2 or cause 3 in 20 (20%)" in cohort.overview(y, Wording()).text


def test_curves_and_numbers_at_risk_move_by_five_people_or_more():
    random = np.random.default_rng(0)
    y = Outcomes(random.exponential(size=80), random.choice([1, 2], 80), [1, 2])
    (panel,) = incidence.of_cohort(y, Wording()).panels
    for cause, line in enumerate(panel.lines, start=1):
        events = [((y.event == cause) & (y.time <= time)).sum() for time in line.x]
        assert 80 * line.y == pytest.approx(events)  # nobody is censored
        assert not small(np.diff([*events, (y.event == cause).sum()]))
        assert not np.isin(line.x, y.time).any()
    at_risk = [int(cell) for cell in panel.at_risk["At risk"] if cell != "*"]
    assert len(at_risk) > 2
    assert not small(a - b for a, b in pairwise([80, *at_risk, 0]))
