"""The standard streams, progress and signals."""
