"""The sentences that lead a finding say what the statistics found."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from hazardformer.common.jobs import Compute
from hazardformer.common.labels import StudyLabels
from hazardformer.disclosure.shared_comparisons import SharedAddedValue
from hazardformer.report.comparison_sections import added_value_finding
from hazardformer.report.page import Page, Section, Text
from hazardformer.report.sentences import sentences
from hazardformer.report.verdict_section import _worse_than_chance

SMALL_CHANGE = SimpleNamespace(
    too_few=False, finding="as good", difference="0.1% lower", margin=0.01, causes=[], cause=None
)


def added_finding(p_values, **gain):
    tests = pd.DataFrame({"cause": [1, 2], "test": "likelihood-ratio test", "p": p_values})
    tests = tests.assign(p_adjusted=tests["p"], significant=tests["p"] < 0.05)
    added = SharedAddedValue(["crp"], tests, **gain)
    labels = StudyLabels(cause_names={1: "stroke", 2: "death"})
    return added_value_finding(SimpleNamespace(added_value=added, labels=labels))


def test_a_significant_test_leads_however_small_the_change_in_error():
    finding = added_finding([0.4, 0.0001], model="cox", verdict=SMALL_CHANGE)
    assert finding.lead == "Adding crp gives information about death."
    assert finding.text == (
        "For death, the likelihood-ratio test gives p < 0.001. The p-values are adjusted for "
        "testing several causes. With crp, the prediction error of Cox is 0.1% lower. This change "
        "is small: it is within the margin of 1%."
    )


def test_without_a_significant_test_the_smallest_p_is_given_even_if_the_refit_failed():
    finding = added_finding([0.4, 0.2], failure="uses no covariates")
    assert finding.lead == "Adding crp is not shown to give information about any cause."
    assert "p = 0.20 for death" in finding.text
    assert finding.text.endswith("is unknown: the model uses no covariates.")


@pytest.mark.parametrize(("upper", "finding"), [(0.49, "cannot tell"), (0.51, "worse")])
def test_the_verdict_warns_of_a_cause_that_is_predicted_worse_than_by_chance(upper, finding):
    auc = {"metric": "auc", "model": "cox", "time": 5, "cause": [1, 2], "upper": [0.8, upper]}
    causes = [SimpleNamespace(cause=1, finding="better"), SimpleNamespace(cause=2, finding=finding)]
    scores = SimpleNamespace(
        metrics=pd.DataFrame(auc),
        first="cox",
        horizons=[5],
        numbered_causes=[1, 2],
        verdicts=[SimpleNamespace(model="cox", reference="aalen_johansen", causes=causes)],
    )
    labels = StudyLabels(cause_names={1: "stroke", 2: "death"})
    warning = _worse_than_chance(SimpleNamespace(scores=scores, labels=labels))
    assert warning.text.startswith("For death, Cox predicts worse than using no covariates.")


def test_with_neither_a_test_nor_a_refit_there_is_only_a_warning():
    finding = added_finding([np.nan, np.nan], failure="uses no covariates")
    assert (finding.kind, finding.lead) == ("warning", "")


@pytest.mark.parametrize("name", ["<b>&", "{{ 1 + 1 }}"])
def test_a_users_text_is_never_run_and_is_escaped_exactly_once(name):
    text = sentences("cohort", StudyLabels())("set_aside", name)
    assert text.startswith(f"Column '{name}' is set aside")
    html, _ = Page("", "", [Section("", [Text(text)])], pd.DataFrame()).render(Compute(workers=1))
    assert name.replace("&", "&amp;").replace("<b>", "&lt;b&gt;") in html


def test_a_change_within_the_margin_is_not_called_an_improvement():
    narrow = SimpleNamespace(**vars(SMALL_CHANGE) | {"finding": "narrowly better"})
    finding = added_finding([np.nan, np.nan], model="cox", verdict=narrow)
    assert finding.lead == "Adding crp changes the predictions too little to matter."


def test_a_time_that_nobody_chose_is_rounded():
    years, days = (StudyLabels(time_unit=unit) for unit in ("years", "days"))
    assert [years.time(t) for t in (496 / 365.25, 0.125)] == ["1.36 years", "0.125 years"]
    assert [days.time(t) for t in (182.5, 1234.567)] == ["182.5 days", "1,235 days"]
