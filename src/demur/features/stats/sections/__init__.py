"""The sections of `demur stats`."""
