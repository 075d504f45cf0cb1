"""`demur eval`: measures how well seats find known bugs."""
