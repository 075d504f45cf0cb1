"""Diffs, quotes, masking and edits. This code does no I/O."""
