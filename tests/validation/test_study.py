"""The simulations, and studies that repeat them."""

import os
import signal
import threading
import time

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from support import quick

from hazardformer import simulate
from hazardformer.cohort.simulation.families import FAMILIES
from hazardformer.common.jobs import Compute
from hazardformer.evaluation.truth import errors
from hazardformer.survival.aalen_johansen import AalenJohansenCurve
from hazardformer.survival.hazards import risk_from_hazard
from hazardformer.validation.checkpoints import Checkpoints
from hazardformer.validation.study import Replicate, run_study

JOBS = [
    (Replicate(name, "paper", 400, repeat), quick(name))
    for repeat in range(4)
    for name in ("transformer", "deephit", "cox")
]
IN_THIS_PROCESS = Compute(workers=1)


def test_the_paper_simulation_has_its_stated_shares():
    shares = simulate(40_000).y["event"].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx(
        {0: 0.40, "proportional": 0.18, "increasing": 0.24, "non-monotonic": 0.19}, abs=0.012
    )


@pytest.mark.parametrize("family", [*FAMILIES, "markers"])
def test_events_follow_the_true_hazards(family):
    cohort = simulate(20_000, family).at_landmark()
    assert cohort.true_hazards.sum(1).max() <= 1
    observed = AalenJohansenCurve(cohort.outcomes).incidence[:, 1:]
    np.testing.assert_allclose(observed, risk_from_hazard(cohort.true_hazards).mean(0), atol=0.012)


def test_errors_by_hand():
    truth = np.array([[[0.1, 0.3, 0.1], [0.1, 0.1, 0.1]]])
    found = errors(risk_from_hazard(np.array([[[0.1, 0.1, 0.4], [0.1, 0.1, 0.1]]])), truth)
    np.testing.assert_allclose(found["hazard_mae"], [[[0, 0.2, 0.3], [0, 0, 0]]], atol=1e-12)
    np.testing.assert_array_equal(found["peak_time_mae"].ravel(), [1, np.nan])


def without_seconds(table):
    return table[table["metric"] != "seconds"]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    return without_seconds(
        run_study(JOBS, IN_THIS_PROCESS, Checkpoints(tmp_path_factory.mktemp("study")))
    )


def test_a_stopped_study_resumes_and_changed_settings_refit(tmp_path, expected):
    store = Checkpoints(tmp_path)
    first = run_study(JOBS[:5], IN_THIS_PROCESS, store)
    whole = run_study(JOBS, Compute(workers=2), store)
    pd.testing.assert_frame_equal(whole.head(len(first)), first)  # the same seconds: not refitted
    pd.testing.assert_frame_equal(without_seconds(whole), expected, check_exact=True)
    run_study([(JOBS[2][0], quick("cox", penalty=50.0))], IN_THIS_PROCESS, store)
    assert len(list(tmp_path.iterdir())) == len(JOBS) + 1


def test_a_cluster_that_loses_a_worker_gives_the_same_results(tmp_path, expected):
    finished_at_kill = []
    with (
        LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        Client(cluster) as client,
    ):
        victim = next(iter(client.run(os.getpid).values()))

        def kill_midway():
            for _ in range(6000):
                finished = len(list(tmp_path.glob("*.parquet")))
                if finished:
                    os.kill(victim, signal.SIGKILL)
                    finished_at_kill.append(finished)
                    return
                time.sleep(0.02)

        threading.Thread(target=kill_midway, daemon=True).start()
        found = run_study(
            JOBS, Compute(dask_address=cluster.scheduler_address), Checkpoints(tmp_path)
        )
    assert 0 < finished_at_kill[0] < len(JOBS)
    pd.testing.assert_frame_equal(without_seconds(found), expected, check_exact=True)
