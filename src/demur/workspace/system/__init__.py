"""The operating system: files, locks, child processes and their environment."""
