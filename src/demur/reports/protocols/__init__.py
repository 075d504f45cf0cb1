"""Each protocol's outcome as blocks, in the file of its name."""
