"""Running checks and tests in disposable copies."""
