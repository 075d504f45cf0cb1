"""The commands that work on any case. Each returns its exit code."""
