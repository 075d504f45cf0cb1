"""The rules of a debate. This code does no I/O."""
