"""Files, locks, processes, git and the sandbox."""
