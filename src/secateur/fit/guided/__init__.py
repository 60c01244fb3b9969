"""search="guided": a small tree grown on an ensemble's predictions, and described by real rows."""
