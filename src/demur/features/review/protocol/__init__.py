"""The rules of a review. This code does no I/O, reads no clock and draws no random numbers."""
