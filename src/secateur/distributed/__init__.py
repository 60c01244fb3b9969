"""All that is done with Dask. Rows stay on the workers, and trees grow from their sums."""
