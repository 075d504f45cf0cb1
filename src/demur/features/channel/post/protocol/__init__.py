"""The rules by which a seat writes a message. This code does no I/O."""
