"""Retrain every Monday. The folder holds venv/, cohort.csv and the store."""

from datetime import UTC, datetime

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG

with DAG(
    "hazardformer_retraining",
    schedule="0 3 * * 1",
    start_date=datetime(2026, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
):
    BashOperator(
        task_id="retrain",
        bash_command='cd "$FOLDER" && venv/bin/hazardformer retrain cohort.csv --store store',
        env={"FOLDER": "{{ var.value.hazardformer_folder }}"},
        append_env=True,
        retries=1,
    )
