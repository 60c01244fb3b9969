"""Ways to show and ship a model. All read `model.conditions`; none needs Numba or scikit-learn."""
