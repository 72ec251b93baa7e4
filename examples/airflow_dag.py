"""A nightly release as an Airflow 3 DAG, with a task for each step. Copy it to the dags folder.

recproof has an environment of its own, so its libraries never meet Airflow's. Every worker must
see the same project folder, since the steps hand their work on through the store.
"""

import os
from datetime import UTC, datetime, timedelta

from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, chain

PROJECT = os.environ.get("RECPROOF_PROJECT", "/srv/shop")
STEPS = ("ingest", "validate", "label", "tune", "backtest", "refit", "verify", "publish")

with DAG(
    "recproof_release",
    schedule="0 3 * * *",
    start_date=datetime(2025, 1, 1, tzinfo=UTC),
    catchup=False,
    max_active_runs=1,
    default_args={"retries": 1, "retry_delay": timedelta(minutes=5)},
):
    tasks = [
        BashOperator(
            task_id=step, bash_command=f".venv/bin/recproof release --step {step}", cwd=PROJECT
        )
        for step in STEPS
    ]
    chain(*tasks)
