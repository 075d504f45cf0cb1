"""The rules of a trim. This code does no I/O."""
