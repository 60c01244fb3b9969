"""Each command's flags, and the function that runs it. Only that imports any heavy library."""
