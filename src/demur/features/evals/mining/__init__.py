"""`demur eval mine`: makes eval cases from a repository's history."""
