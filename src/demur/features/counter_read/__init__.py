"""`demur counter-read`: one reader raises one objection a round, for two rounds at most."""
