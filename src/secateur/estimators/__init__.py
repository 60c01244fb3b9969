"""What users hold: scikit-learn estimators around the engine, and the path with its methods."""
