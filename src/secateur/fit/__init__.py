"""From the arguments of `fit` to a model: checks, folds, growth, validation and the size."""
