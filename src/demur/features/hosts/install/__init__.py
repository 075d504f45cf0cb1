"""Editing a coding agent's settings, and git's hooks."""
