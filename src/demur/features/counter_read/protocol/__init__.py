"""The rules of a counter-read. This code does no I/O."""
