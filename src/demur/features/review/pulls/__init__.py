"""Keeping the list of findings of a pull request in its comments, and reading it back on any machine."""
