"""Sorting each column once, for all the trees that will grow on the table."""
