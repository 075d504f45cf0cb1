"""The tools that work on any case."""
