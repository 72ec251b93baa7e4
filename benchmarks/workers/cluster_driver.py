"""`recproof.score` as the driver of a cluster, perhaps writing each user's figures."""

import json
import os
import sys
from pathlib import Path

from pyspark.sql import SparkSession

import recproof as rp

url, recs, truth, *written = sys.argv[1:]
os.environ |= {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
settings = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.memory": "512m",
    "spark.executor.memory": "2g",
    "spark.executorEnv.PYTHONPATH": os.pathsep.join(sys.path),
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.cores.max": "2",
    "spark.ui.enabled": "false",
    "spark.log.level": "OFF",
}
spark = SparkSession.builder.master(url).config(map=settings).getOrCreate()
metrics = [f"{name}@{k}" for name in ("precision", "recall", "ndcg", "map") for k in (10, 20)]
result = rp.score(recs, truth, metrics=metrics, spark=spark, per_user=next(iter(written), None))
jvm = spark.sparkContext._jvm.ProcessHandle.current().pid()
peak = int(Path(f"/proc/{jvm}/status").read_text().split("VmHWM:")[1].split()[0])
spark.stop()
print(json.dumps({"rows": result.rows(), "jvm_gb": peak * 1024 / 1e9}))
