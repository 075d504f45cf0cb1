"""The rules of judging. This code does no I/O."""
