"""Follows docs/how-to/adding-a-model.md, whose blocks of code each start with their file's name."""

import re

import numpy as np
import pandas as pd
from support import ROOT, people

from hazardformer import load


def test_a_model_and_a_feature_of_ones_own(project, kedro_run):
    page = (ROOT / "docs/how-to/adding-a-model.md").read_text()
    blocks = re.findall(r"```\w+\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == 4
    for name, text in blocks:
        with (project / name).open("a" if name.startswith("conf/base") else "w") as file:
            file.write(text)
    cheap = {"validation": {"folds": 2}, "compute": {"workers": 1}, "files": {"cohort": "c.csv"}}
    kedro_run(cheap)
    scores = pd.read_csv(project / "data/08_reporting/tables/summary.csv")
    assert set(scores["model"]) == {"strata", "cox"}
    model = load(project / "data/06_models/strata")
    assert (type(model).__name__, model.column) == ("Strata", "old")

    files = {"cohort": "c.csv", "model": "data/06_models/strata"}
    kedro_run({"files": files, "evaluation": {"horizons": [5]}}, pipeline_names=["prediction"])
    risk = pd.read_csv(project / "data/07_model_output/risks.csv").query("cause == 1")["risk"]
    old = (people()["age"] >= 70).to_numpy()
    assert np.ptp(risk[old]) == np.ptp(risk[~old]) == 0
    assert risk[old].mean() > risk[~old].mean()
