"""What `demur stats` draws from stored cases."""
