"""demur inside a coding agent or git: `demur install`, the skills and the stop gate."""
