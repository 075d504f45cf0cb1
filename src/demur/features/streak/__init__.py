"""`demur streak`: counts the days on which a project stayed healthy without a person's help."""
