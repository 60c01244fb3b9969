"""Growing on a Dask cluster, level by level, from sums over each partition."""
