"""The folder of cases, and each case's record."""
