"""The sections of `demur stats`: each is one file, named by a field of `measure.stats.Stats`."""
