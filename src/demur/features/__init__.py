"""One folder for each feature. Shared code reaches them only through `demur.registry`."""
