"""`demur trim`: two seats agree on edits to a project's instruction files for coding agents."""
