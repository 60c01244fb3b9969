"""Growing on a Dask cluster, level by level, from sums that each partition adds up where it lies."""
