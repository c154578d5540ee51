"""Running the pipelines in parts."""

import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import people, written

from hazardformer import InputError, load
from hazardformer.models import MODELS
from hazardformer.pipelines.assembly import create_pipelines

REPORTS = "data/08_reporting"


def test_stages_and_single_nodes_give_what_the_whole_job_gives(project, kedro_run):
    def outputs():
        paths = [*project.glob(f"{REPORTS}/**/*.csv"), project / REPORTS / "report.html"]
        return {path: path.read_bytes() for path in paths if path.stem != "fit_seconds"}

    with pytest.raises(InputError, match=r"--from-nodes data_processing\.build_cohort"):
        kedro_run(pipeline_names=["reporting"])
    for stage in ("data_processing", "modeling", "reporting"):
        kedro_run(pipeline_names=[stage])
    staged = outputs()
    kedro_run()
    assert outputs() == staged
    for node in create_pipelines()["__default__"].nodes:
        if node.name.removeprefix("modeling.") not in MODELS:
            kedro_run(node_names=[node.name])
    assert outputs() == staged


def test_a_model_s_node_fits_it_and_a_new_label_refits_nothing(project, kedro_run, monkeypatch):
    kedro_run(to_nodes=["modeling.cox"])
    assert load(project / "data/06_models/fitted/cox").provenance_.rows == 200
    assert len(pd.read_parquet(project / "data/07_model_output/held_out/cox.parquet")) == 200
    kedro_run(pipeline_names=["modeling"])
    monkeypatch.setattr(MODELS["cox"], "_fit", None)
    kedro_run({"report": {"cause_names": {1: "gout"}}}, pipeline_names=["reporting"])
    assert "<h3>gout</h3>" in (project / REPORTS / "report.html").read_text()
    assert load(project / "data/06_models/best").provenance_.labels.cause(1) == "gout"


def test_outputs_of_different_runs_are_not_mixed(project, kedro_run):
    def refused(rerun, *arguments, **selection):
        with pytest.raises(InputError, match=f"different runs.*--from-nodes {rerun}`"):
            kedro_run(*arguments, **selection)

    kedro_run()
    reporting = {"pipeline_names": ["reporting"]}
    refused("data_processing.split_cohort", {"seed": 1}, **reporting)
    refused("data_processing.split_cohort", {"evaluation": {"horizons": [6]}}, **reporting)

    kedro_run({"cox": {"penalty": 77}}, node_names=["modeling.cox"])
    refused(
        "scoring.score_models,explanation.explain_models", node_names=["reporting.write_report"]
    )
    kedro_run(**reporting)
    assert "penalty: 77" in (project / REPORTS / "report.html").read_text()

    kedro_run({"skip_above": {"cox": {"people": 9}}}, node_names=["modeling.cox"])
    refused("scoring.score_models", node_names=["scoring.keep_models"])

    written(people()[::-1], project / "c.csv")
    kedro_run(node_names=["data_processing.build_cohort"])
    refused("data_processing.build_second_cohort", node_names=["modeling.cox"])
    kedro_run(to_nodes=["modeling.cox"])
    refused("modeling.aalen_johansen", **reporting)


def test_a_study_and_then_fewer_models(project, kedro_run):
    out = project / REPORTS / "test"
    variants = {"other": {"model": "paper_transformer", "parameters": {"tokens": "covariates"}}}
    kedro_run({"study": {"sizes": 200, "repeats": 2, "variants": variants}}, "test")
    errors = pd.read_csv(out / "metrics.csv").query("metric == 'hazard_mae'")
    assert errors.groupby("model").size().to_dict() == dict.fromkeys(MODELS, 3)
    assert set(pd.read_csv(out / "tables/study_hazard_mae.csv").columns[2:]) == {*MODELS, "other"}
    kedro_run({"models": "cox"}, "test")
    assert set(pd.read_csv(out / "metrics.csv")["model"]) == {"cox"}
    assert not (out / "tables/study_hazard_mae.csv").exists()
    left = [path.name for path in (project / "data/06_models/test/transformer").iterdir()]
    assert left == ["skipped.txt"]


def test_retraining_runs_node_by_node_and_its_store_predicts(project, kedro_run):
    settings = {"files": {"store": "store", "model": "store"}, "retraining": {"model": "cox"}}
    for node in create_pipelines()["retraining"].nodes:
        kedro_run(settings, pipeline_names=["retraining"], node_names=[node.name])
    kedro_run(settings, pipeline_names=["prediction"])
    assert pd.read_csv(project / "data/07_model_output/risks.csv")["id"].nunique() == 200


def test_a_project_of_release_0_2_stops_with_the_upgrade_step(project, kedro_run):
    (project / "src/hazardformer_project/settings.py").write_text(
        "from hazardformer.settings import CONFIG_LOADER_ARGS, DISABLE_HOOKS_FOR_PLUGINS\n"
    )
    with pytest.raises(InputError, match="To upgrade it, run `hazardformer init NEW`"):
        kedro_run()


def test_the_parameters_of_release_0_2_still_run(project, kedro_run):
    shutil.copytree(
        Path(__file__).parent / "release_0_2", project / "conf/base", dirs_exist_ok=True
    )
    kedro_run()
    assert load(project / "data/06_models/cox").l1_ratio == 0.01
