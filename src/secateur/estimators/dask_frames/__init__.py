"""`fit` and `predict` for a Dask frame. Rows stay on the workers."""
