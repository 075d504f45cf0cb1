"""Models behind HTTP APIs as seats."""
