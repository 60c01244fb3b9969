"""The pruning path as users see it, of a fitted tree or of one that is written down."""
