"""Whether each claim of a review is about a known bug, as one seat sees it."""
