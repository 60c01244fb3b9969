"""The builders, which grow a tree on some rows, and what turns their splits into a model's tree."""
