"""A version's settings, metrics, loss curves and report in MLflow."""

import os
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from recproof.checks.evidence import CANDIDATE
from recproof.checks.gate import Gate
from recproof.data.reading.urls import expanded, scrubbed
from recproof.errors import import_extra
from recproof.journal import note
from recproof.releasing.options import Releasing


def imported() -> Any:
    """MLflow, with its telemetry off unless the environment says otherwise."""
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    return import_extra("mlflow", "mlflow")


def track(options: Releasing, record: Mapping[str, Any], gate: Gate, report: Path) -> None:
    """Log one run. A tracking server that is down costs a warning, never the release."""
    uri, mlflow = str(options.mlflow), imported()
    try:
        client, name = mlflow.MlflowClient(expanded(uri)), options.mlflow_experiment
        found = client.get_experiment_by_name(name)
        tags = {key: str(record.get(key)) for key in ("version", "decision", "change", "faced")}
        run = client.create_run(
            found.experiment_id if found else client.create_experiment(name),
            run_name=record["version"],
            tags=tags | {"blocked_by": ", ".join(record["blocked_by"])},
        ).info.run_id
        settings = {"model": record["model"], **record.get("recipe", {}), "data": record["data"]}
        settings["fingerprint"], moment = record["inputs"]["data"], int(1000 * time.time())
        client.log_batch(
            run,
            [mlflow.entities.Metric(_key(key), v, moment, step) for key, v, step in _metrics(gate)],
            [mlflow.entities.Param(_key(key), text) for key, text in _flat(settings)],
        )
        client.log_artifact(run, str(report))
        client.set_terminated(run, "FINISHED" if gate.passed else "FAILED")
    except Exception as error:  # each of MLflow's back ends has errors of its own
        note("mlflow", "WARNING", reason=scrubbed(error, uri))
    else:
        note("mlflow", run=run)


def _metrics(gate: Gate) -> Iterator[tuple[str, float, int]]:
    for row in gate.rows() if gate.models else ():
        if row["value"] is not None:
            whose = "" if row["model"] == CANDIDATE else f"{row['model']}/"
            yield f"{whose}{row['metric']}", row["value"], 0
    if (losses := gate.tables.get("losses")) is not None:
        for row in losses.filter(model=CANDIDATE).iter_rows(named=True):
            yield f"{row['kind']}_loss", row["loss"], row["epoch"]


def _flat(settings: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", str(value)


def _key(name: str) -> str:
    """MLflow's names allow few marks."""
    return re.sub(r"[^\w./-]", "_", name.replace("@", "_at_"))
