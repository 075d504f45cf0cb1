"""The rules of a fix. This code does no I/O."""
