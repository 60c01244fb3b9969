"""HTML: the reviewer's report, and the display in notebooks."""
