"""Many cases in one run, with one budget, doing only what the store lacks."""
