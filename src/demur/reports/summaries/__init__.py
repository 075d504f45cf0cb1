"""Blocks for the commands whose result is not one case."""
