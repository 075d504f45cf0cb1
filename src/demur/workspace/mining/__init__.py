"""Finding the commits that brought bugs in, from what later commits said and changed. It only reads."""
