"""The method: growth, pruning, cross-validation and routing, on encoded tables."""
