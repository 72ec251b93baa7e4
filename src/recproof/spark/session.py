"""Starting Spark, and putting its failures in words."""

import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

from pyspark import __version__ as spark_version
from pyspark.sql import SparkSession

from recproof.errors import InputError, ModelError

_INSTALL = 'pip install ".[spark]"'
_NO_JAVA = (
    "Spark needs Java 17 or later, and {}.\n"
    "Install it, as in: apt install openjdk-17-jre-headless, or point JAVA_HOME at it."
)
_ON_THIS_MACHINE: dict[str, Any] = {
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "4g",
}
_QUIET: dict[str, Any] = {"spark.ui.enabled": "false", "spark.log.level": "OFF"}


@contextmanager
def session_of(spark: Any) -> Iterator[SparkSession]:
    """A session as it is, or one for a master or a Connect URL that ends with the block.

    Within the block, Spark's errors become `InputError`.
    """
    if tuple(map(int, spark_version.split(".")[:2])) < (4, 1):
        raise InputError(f"This needs PySpark 4.1 or later, not {spark_version}.\nRun {_INSTALL}")
    if not isinstance(spark, str) and not hasattr(spark, "createDataFrame"):
        raise InputError("Give spark a SparkSession, a master such as local[4], or a sc:// URL.")
    with _explained(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")  # unused
        session = _running(spark) if isinstance(spark, str) else spark
        with nullcontext(session) if session else _started(spark) as session:
            yield session


def _running(url: str) -> SparkSession | None:
    """A process can drive only one master."""
    active = None if url.startswith("sc://") else SparkSession.getActiveSession()
    if active and (master := active.conf.get("spark.master")) != url:
        raise InputError(f"Spark is already running on {master}. Give spark that session.")
    return active


def _started(url: str) -> SparkSession:
    builder = SparkSession.Builder().config("spark.sql.session.timeZone", "UTC")
    if url.startswith("sc://"):
        return builder.remote(url).create()
    if not re.match(r"local(\[.+\])?$|yarn$|(spark|k8s)://", url):
        raise InputError(
            f"Can't tell which Spark '{url}' is.\n"
            "Give a master, such as local[4], spark://host:7077 or yarn, or sc://host:15002."
        )
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        raise InputError(_NO_JAVA.format("there is no java on the PATH"))
    if url.startswith("local"):
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder = builder.config(map=_ON_THIS_MACHINE)
    return builder.master(url).appName("recproof").config(map=_QUIET).getOrCreate()


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        if type(error).__module__.partition(".")[0] not in ("pyspark", "py4j", "grpc"):
            raise
        raise _in_words(str(error)) from error


def _in_words(text: str) -> InputError:
    """A worker's exception reaches the driver only as text, inside Spark's own traceback."""
    own = r"^recproof\.[\w.]+\.(\w+Error): (.*?)(?:\n\n|\n\tat |\n SQLSTATE|\Z)"
    if found := re.findall(own, text, re.MULTILINE | re.DOTALL):
        kind, message = found[-1]
        return (ModelError if kind == "ModelError" else InputError)(message.strip())
    if missing := re.search(r"No module named '(\w+)", text):
        return InputError(
            f"Spark's workers can't import {missing[1]}.\nInstall it for the Python that they run "
            f"(PYSPARK_PYTHON). For recproof and what it needs: {_INSTALL}\n"
            "Send modules of your own with spark-submit --py-files."
        )
    if "JAVA_GATEWAY_EXITED" in text:
        return InputError(_NO_JAVA.format("it did not start"))
    lines = [line.strip() for line in text.splitlines() if line[:1].strip()]
    said = [line for line in lines if not line.startswith("An error occurred while calling")]
    return InputError(f"Spark failed: {said[0].lstrip(': '):.600}" if said else "Spark failed.")
