"""`demur init`, `demur doctor` and `demur trust`."""
