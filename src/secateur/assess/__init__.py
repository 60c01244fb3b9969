"""Judging the whole procedure, selection included, by running it again on parts of the data."""
