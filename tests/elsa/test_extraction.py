import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from support import command, refusal

from hazardformer import InputError, read_elsa, simulate_elsa
from hazardformer.cohort.elsa.variables import Variables

OUTCOME = ["time", "event"]


@pytest.mark.parametrize("file_format", ["stata", "spss", "tab"])
def test_the_known_outcomes_come_back(file_format, tmp_path):
    truth = simulate_elsa(tmp_path, file_format, 1500).query("time > 0")
    cohort = read_elsa(tmp_path)
    pd.testing.assert_frame_equal(
        cohort.y[OUTCOME], truth[OUTCOME], check_index_type=False, check_names=False
    )
    assert cohort.y["cluster"].tolist() == truth["cluster"].astype(str).tolist()
    np.testing.assert_allclose(cohort.y["weight"], truth["weight"])
    # Each true onset lies after the last wave without illness, and no later than what was seen.
    happened = (truth["true_event"] != 0).to_numpy()
    assert (cohort.y["last_well"].to_numpy() < truth["true_time"])[happened].all()
    assert (cohort.y["time"].to_numpy() >= truth["true_time"]).all()
    assert (cohort.X.shape[1], (cohort.X.nunique() == 2).sum(), cohort.stamp) == (
        74,
        54,
        "simulated",
    )
    numbers = cohort.X.select_dtypes("number")
    assert set(numbers.columns[numbers.min() < 0]) == {"h2atotb", "h2itot"}
    assert 0.4 < numbers.isna().mean().max() < 0.55
    assert cohort.flow["excluded"].sum() + len(cohort) == 1500


def test_people_fall_ill_and_die_between_waves(tmp_path):
    truth = simulate_elsa(tmp_path, "tab", 3000).query("time > 0")
    demented = truth[truth["true_event"] == "dementia"]
    assert (demented["true_time"] % 2 > 0).all()
    assert (demented["event"] == "death").mean() > 0.1


def test_the_rules_by_hand(tmp_path):
    simulate_elsa(tmp_path, "tab", 100)
    path = next(tmp_path.rglob("gh_*"))
    # For waves 2 to 6: interviewed and well (.), dementia, psychiatric, both, missed (-), dropped
    # (?), or dead (x).
    # Then the outcome with the last waves well and alive, and the outcome as the paper has it.
    stories = {
        ".....": ([8, 0, 8, 8], [8, 0]),
        "..d--": ([4, "dementia", 2, 8], [4, "dementia"]),
        ".p...": ([2, "psychiatric condition", 0, 8], [2, "psychiatric condition"]),
        "p....": (None, None),
        ".b-xX": ([2, "dementia", 0, 4], [2, "dementia"]),
        "..xXX": ([4, "death", 2, 2], [4, "death"]),
        "..-xX": ([6, "death", 2, 4], [2, 0]),
        ".--p-": ([6, "psychiatric condition", 0, 8], [6, "psychiatric condition"]),
        ".--..": ([8, 0, 8, 8], [8, 0]),
        ".-???": ([8, 0, 0, 8], None),
        ".-?xX": ([6, "death", 0, 4], None),
        "-....": (None, None),
    }
    data = pd.read_csv(path, sep="\t").head(len(stories)).assign(r2cwtresp=1.0)
    for i, wave in enumerate(range(2, 7)):
        state = pd.Series([story[i] for story in stories])
        seen = ~state.isin(list("-?xX"))
        data[f"inw{wave}"], data[f"r{wave}iwstat"] = (
            seen * 1,
            state.map({"-": 4, "x": 5, "X": 6, "?": 7}).fillna(1),
        )
        for stem, codes in {"demene": "db", "alzhe": "", "psyche": "pb"}.items():
            data[f"r{wave}{stem}"] = np.where(seen, state.isin(list(codes)), -13)
    data.rename(columns=str.upper).to_csv(path, sep="\t", index=False)
    panel, diagnosed = (list(filter(None, own)) for own in zip(*stories.values(), strict=True))
    assert read_elsa(tmp_path).y[[*OUTCOME, "last_well", "last_alive"]].to_numpy().tolist() == panel
    as_in_the_paper = read_elsa(tmp_path, as_diagnosed=True)
    assert as_in_the_paper.y[OUTCOME].to_numpy().tolist() == diagnosed
    assert as_in_the_paper.outcomes.panel is None


def test_waves_become_visits(tmp_path):
    simulate_elsa(tmp_path, "tab", 400)
    cohort = read_elsa(tmp_path, landmark=4)
    assert cohort.y["time"].min() == 6
    assert cohort.visits.groupby("visit_time")["mbmi"].count().gt(0).to_dict() == {
        0: True,
        2: False,
        4: True,
    }


def test_all_output_is_marked_simulated(tmp_path):
    command("simulate-elsa", tmp_path, "--people", 500)
    out = tmp_path / "out"
    printed = command(
        "run", tmp_path, "--elsa", "--out", out, "--models", "aalen_johansen", "--workers", 1
    )
    assert "No dementia at baseline" in printed
    assert "death without illness" in printed
    assert all(
        "simulated" in path.read_text().lower()
        for kind in ("html", "csv", "svg")
        for path in out.rglob(f"*.{kind}")
    )
    with pytest.raises(InputError, match="already there"):
        simulate_elsa(tmp_path)


def test_without_files_it_says_how_to_get_them(tmp_path):
    assert "UK Data Service, download study 5050" in refusal(
        "run", tmp_path, "--elsa", "--out", tmp_path / "out"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_of_full_width_is_read_in_under_a_gigabyte(tmp_path):
    simulate_elsa(tmp_path, "tab", 12_000)
    path = next(tmp_path.rglob(Variables.default().harmonized_files[0] + ".tab"))
    header, *rows = path.read_text().splitlines()
    with path.open("w") as file:
        file.write(header + "".join(f"\tv{i}" for i in range(13_500)) + "\n")
        file.writelines(row + "\t-1" * 13_500 + "\n" for row in rows)
    code = "import sys, hazardformer\nhazardformer.read_elsa(sys.argv[1])\n"
    code += "print(open('/proc/self/status').read())"
    status = subprocess.check_output([sys.executable, "-c", code, tmp_path], text=True)
    path.unlink()
    assert int(status.split("VmHWM:")[1].split()[0]) < 1e6
