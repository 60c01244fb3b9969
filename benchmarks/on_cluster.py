"""A Parquet table larger than the workers' memory, beside Spark."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import secateur
from benchmarks.workloads import DEFAULT_LEAF

ROWS_PER_FILE, N_COLUMNS = 250_000, 20
WORKER_MEGABYTES, N_WORKERS = 700, 2
DEPTH, BINS = 6, 64


def _write(folder, n_files, seed):
    for number in range(n_files):
        rng = np.random.default_rng([seed, number])
        X = rng.standard_normal((ROWS_PER_FILE, N_COLUMNS))
        table = pd.DataFrame(X, columns=[f"x{place}" for place in range(N_COLUMNS)])
        table["y"] = (X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=len(X)) > 0).astype(np.int8)
        table.to_parquet(
            Path(folder, f"{number:04}.parquet"), use_dictionary=False, compression=None
        )
    return sorted(map(str, Path(folder).iterdir()))


def _spark_seconds(files):
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    from pyspark.ml.classification import DecisionTreeClassifier
    from pyspark.ml.feature import VectorAssembler
    from pyspark.sql import SparkSession

    builder = SparkSession.builder.master(f"local[{N_WORKERS}]").config("spark.ui.enabled", False)
    with builder.config("spark.driver.memory", "8g").getOrCreate() as spark:
        spark.sparkContext.setLogLevel("ERROR")
        vectors = VectorAssembler(
            inputCols=[f"x{k}" for k in range(N_COLUMNS)], outputCol="features"
        )
        for own in (files[:1], files):  # the first warms the JVM up
            started = time.perf_counter()
            tree = DecisionTreeClassifier(
                labelCol="y", maxDepth=DEPTH, maxBins=BINS, minInstancesPerNode=DEFAULT_LEAF
            )
            tree.fit(vectors.transform(spark.read.parquet(*own)))
        return time.perf_counter() - started


def cluster(seed):
    """One tree of depth 6 on 64 bins, from Parquet, on two Dask workers of 700 MB each"""
    import dask.dataframe as dd
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": None}
    limits = {
        "n_workers": N_WORKERS,
        "threads_per_worker": 1,
        "memory_limit": f"{WORKER_MEGABYTES}MB",
    }
    with tempfile.TemporaryDirectory() as folder:
        files, rows = _write(folder, 108, seed), []
        with LocalCluster(**local, **limits, silence_logs=40) as own, Client(own) as client:
            workers = set(client.nthreads())
            tree = secateur.TreeClassifier(alpha=None, max_depth=DEPTH, max_bins=BINS)
            tree.fit(dd.read_parquet(files[:2]), "y")  # compiles
            for n_files in (27, 54, 108):
                started = time.perf_counter()
                tree.fit(dd.read_parquet(files[:n_files]), "y")
                size = (
                    n_files * ROWS_PER_FILE * N_COLUMNS * 8 / (WORKER_MEGABYTES * N_WORKERS * 1e6)
                )
                rows.append(
                    (n_files, size, time.perf_counter() - started, workers - set(client.nthreads()))
                )
        for n_files, size, seconds, lost in rows:
            yield {
                "rows": f"{n_files * ROWS_PER_FILE:,}",
                "table over the workers' memory": f"{size:.1f}",
                "seconds": f"{seconds:.1f}",
                "workers lost": str(len(lost)),
                "Spark's time over ours": f"{_spark_seconds(files[:27]) / seconds:.1f}"
                if n_files == 27
                else "",
            }
